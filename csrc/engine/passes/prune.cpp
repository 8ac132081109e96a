#include "engine/passes/prune.h"

#include <c10/util/ArrayRef.h>

#include <algorithm>
#include <vector>

namespace ext::engine {
namespace {

// `results` are the values that are read from outside the program.
void prune_program(Program& program, c10::ArrayRef<ValueId*> results) {
  auto& code = program.code;

  const auto for_each_operand = [](Instruction& instruction, auto visit) {
    std::for_each_n(instruction.operands.begin(), arity(instruction.op), visit);
  };
  for (Instruction& instruction : code) {
    for_each_operand(instruction, [&](ValueId& operand) {
      const Instruction& part = code[operand];
      if ((part.op == Op::RealPart || part.op == Op::ImagPart) &&
          code[part.operands[0]].op == Op::MakeComplex) {
        operand = code[part.operands[0]].operands[part.op == Op::ImagPart ? 1 : 0];
      }
    });
  }

  std::vector<bool> is_needed(code.size());
  for (const ValueId* result : results) {
    is_needed[*result] = true;
  }
  for (size_t id = code.size(); id-- > 0;) {
    if (is_needed[id] || code[id].op == Op::Store || code[id].op == Op::Raise) {
      is_needed[id] = true;
      for_each_operand(code[id], [&](ValueId operand) { is_needed[operand] = true; });
    }
  }

  std::vector<ValueId> renamed;
  for (Instruction instruction : std::exchange(code, {})) {
    for_each_operand(instruction, [&](ValueId& operand) { operand = renamed[operand]; });
    renamed.push_back(is_needed[renamed.size()] ? program.append(instruction) : 0);
  }
  for (ValueId* result : results) {
    *result = renamed[*result];
  }
}

}  // namespace

void prune(Kernel& kernel) {
  if (Folding* folding = kernel.folding()) {
    c10::SmallVector<ValueId*, Folding::kMaxFolds> values;
    for (Fold& fold : folding->folds) {
      values.push_back(&fold.value);
    }
    prune_program(kernel.body, values);
    prune_program(folding->finish, {});
  } else if (auto* scatter = std::get_if<Scatter>(&kernel.kind)) {
    prune_program(kernel.body, {&scatter->value, &scatter->displacement});
  } else {
    prune_program(kernel.body, {});
    // Sums that a later step overwrites leave only a map.
    if (std::ranges::none_of(kernel.arrays, &Array::is_written) &&
        std::ranges::count(kernel.body.code, Op::Reduced, &Instruction::op) == 0) {
      kernel.kind = Map();
      kernel.arrays.clear();
      kernel.numbers.clear();
    }
  }
}

}  // namespace ext::engine
