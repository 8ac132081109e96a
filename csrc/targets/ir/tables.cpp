// What the tables of operations, dtypes, reducers and kinds say at run time.
#include "targets/ir/kernel.h"

#define EXT_NAME(Name, ...) #Name,

namespace ext {

int cost_of(Op op) {
  switch (op) {
#define EXT_COST(Name, operands, types, result, cost) \
  case Op::Name:                                      \
    return cost;
    EXT_MATH_OPS(EXT_COST)
#undef EXT_COST
    case Op::Gather:
      return 4;
    case Op::SearchLeft:
    case Op::SearchRight:
      return 50;
    default:
      return op == Op::Constant ? 0 : 1;
  }
}

std::string_view name_of(DType dtype) {
  static constexpr std::string_view kNames[] = {EXT_STORED_TYPES(EXT_NAME) "Bool"};
  return kNames[static_cast<int>(dtype)];
}

std::string_view name_of(Op op) {
  static constexpr std::string_view kNames[] = {EXT_OPS(EXT_NAME)};
  return kNames[static_cast<int>(op)];
}

std::string_view name_of(Reducer reducer) {
  static constexpr std::string_view kNames[] = {EXT_SCAN_REDUCERS(EXT_NAME)};
  return kNames[static_cast<int>(reducer)];
}

std::string_view name_of(const Kind& kind) {
  static constexpr std::string_view kNames[] = {"map",    "reduce",   "scan",  "scatter", "sort",
                                                "matmul", "convolve", "slide", "bags",    "attend",
                                                "attend", "fft",      "linalg"};
  static_assert(std::size(kNames) == std::variant_size_v<Kind>);
  return kNames[kind.index()];
}

}  // namespace ext
