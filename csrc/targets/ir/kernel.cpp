#include "targets/ir/kernel.h"

#include <algorithm>

#include "targets/support/overloaded.h"

namespace ext {

DType sum_dtype(const Kernel& kernel) {
  return std::ranges::find(kernel.body.code, Op::Reduced, &Instruction::op)->dtype;
}

int64_t effort_of(const Kernel& kernel) {
  constexpr int64_t kEffortOfAnElement = 32;  // to fetch it from memory
  int64_t effort =
      std::visit(Overloaded{[&](const Product& product) { return kernel.numel * product.depth; },
                            [](const Convolution& c) {
                              return c.images * c.groups * c.wide_channels * c.narrow_channels *
                                     volume(c.axes, &Convolution::Axis::taps) *
                                     volume(c.axes, &Convolution::Axis::narrow);
                            },
                            [](const Attention& a) {
                              return a.batch * a.queries * a.keys * (a.width + a.value_width);
                            },
                            [&](const Solver& s) { return kernel.numel * s.columns; },
                            [](const auto&) { return int64_t{0}; }},
                 kernel.kind);
  for (const Array& array : kernel.arrays) {
    effort += kEffortOfAnElement * (array.access.reach().highest + 1);
  }
  return effort;
}

}  // namespace ext
