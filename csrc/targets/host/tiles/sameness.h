// Where a program's values stay the same.
#pragma once

#include <span>

#include "targets/ir/program.h"

namespace ext::host {

inline std::span<const ValueId> operands_of(const Instruction& instruction) {
  return std::span(instruction.operands).first(arity(instruction.op));
}

// One of these three, or the length of the rows that a value is the same for.
using Sameness = int64_t;
constexpr Sameness kNowhere = 0;
constexpr Sameness kEverywhere = -1;
constexpr Sameness kAlongARow = -2;

inline Sameness sameness_of(const Layout& layout) {
  const auto& dims = layout.dims();
  if (dims.empty() || dims[0].stride == 0) {
    return dims.size() > 1 ? kAlongARow : kEverywhere;
  }
  return dims.size() > 1 && dims[1].stride == 0 ? dims[0].size : kNowhere;
}

// `of_value` gives the operands'.
template <class OfValue>
Sameness sameness_of(const Instruction& instruction, const Program& program, OfValue of_value) {
  if (instruction.op == Op::Load || instruction.op == Op::Index) {
    return sameness_of(program.accesses[instruction.slot].layout);
  }
  Sameness result =
      instruction.op == Op::Constant || instruction.op >= Op::Cast ? kEverywhere : kNowhere;
  for (const ValueId operand : operands_of(instruction)) {
    if (const Sameness other = of_value(operand); other != kEverywhere && other != result) {
      result = result == kEverywhere ? other : kNowhere;
    }
  }
  return result;
}

}  // namespace ext::host
