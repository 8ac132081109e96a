#include "engine/passes/distinct_ops.h"

namespace ext::engine {
namespace {

#define EXT_OP(Name, ...) Op::Name,
constexpr Op kMathOps[] = {EXT_MATH_OPS(EXT_OP)};
#undef EXT_OP

size_t kind_of(Op op, bool is_wide) { return 2 * static_cast<size_t>(op) + (is_wide ? 1 : 0); }

}  // namespace

DistinctOps::DistinctOps(const Node& node) {
  if (!target().limits().compiles_kernels) {
    return;
  }
  const auto note = [&](const Program& program) {
    for (const Instruction& instruction : program.code) {
      if (cost_of(instruction.op) > 1) {
        kinds_.set(kind_of(instruction.op, size_of(instruction.dtype) > 4));
      }
    }
  };
  note(node.kernel.body);
  if (const Folding* folding = node.kernel.folding()) {
    note(folding->finish);
  }
}

bool DistinctOps::fit_one_launch(int besides) const {
  int cost = besides;
  if (kinds_.any()) {
    for (const Op op : kMathOps) {
      cost += cost_of(op) * (kinds_[kind_of(op, false)] + kinds_[kind_of(op, true)]);
    }
  }
  return cost <= target().limits().cost_of_distinct_ops;
}

bool ops_fit_one_launch(const Node& a, const Node& b) {
  DistinctOps both(a);
  both.include(DistinctOps(b));
  return both.fit_one_launch();
}

}  // namespace ext::engine
