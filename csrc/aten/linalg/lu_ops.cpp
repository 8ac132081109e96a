// The LU factorization, and what is built on it: solves and inverses.
#include <ATen/ops/_linalg_solve_ex_native.h>
#include <ATen/ops/linalg_inv_ex_meta.h>
#include <ATen/ops/linalg_lu_factor_ex_meta.h>
#include <ATen/ops/linalg_lu_meta.h>
#include <ATen/ops/linalg_lu_solve_meta.h>
#include <ATen/ops/lu_unpack_meta.h>
#include <c10/util/strides.h>

#include "aten/linalg/problem.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

struct LuFactors {
  at::Tensor factors;
  at::Tensor pivots;
  at::Tensor info;
};

LuFactors room_for_lu(const at::Tensor& a) {
  return {new_matrices(a, a.size(-2), a.size(-1)),
          new_for_each(a, {std::min(a.size(-2), a.size(-1))}, at::kInt),
          new_for_each(a, {}, at::kInt)};
}

void factor_lu(const LuFactors& lu, const at::Tensor& a, bool pivot) {
  submit({.routine = Routine::Lu,
          .options = option_if(!pivot, Solver::kNoPivoting),
          .matrix = a,
          .result = lu.factors,
          .values = lu.pivots,
          .info = lu.info});
}

void lu_factor(Outputs& outputs, const at::Tensor& a, bool pivot, bool check_errors) {
  Inferred<at::meta::structured_linalg_lu_factor_ex>(outputs).meta(a, pivot, check_errors);
  factor_lu({outputs[0], outputs[1], outputs[2]}, a, pivot);
  if (check_errors) {
    check_info(outputs[2], "torch.linalg.lu_factor_ex");
  }
}

void lu_solve(Outputs& outputs, const at::Tensor& factors, const at::Tensor& pivots,
              const at::Tensor& sides, bool left, bool adjoint) {
  Inferred<at::meta::structured_linalg_lu_solve>(outputs).meta(factors, pivots, sides, left,
                                                               adjoint);
  const at::Tensor& out = outputs[0];
  if (out.numel() == 0) {
    return;
  }
  const at::Tensor steps = checked_pivots(
      pivots, {factors.size(-2),
               "Pivots given to lu_solve must all be greater or equal to 1. Did you properly pass "
               "the result of lu_factor?",
               "Pivots given to lu_solve must all be smaller or equal to LU.size(-2). Did you "
               "properly pass the result of lu_factor?"});
  // From the right it solves for the adjoint. CPU then leaves the conjugation to a bit.
  const bool flips_bit = !left && out.is_complex() &&
                         out.strides() == at::IntArrayRef(c10::contiguous_strides(out.sizes()));
  submit({.routine = Routine::LuSolve,
          .options = option_if(adjoint == left, kAdjoint),
          .matrix = factors,
          .sides = left ? sides : sides.mH(),
          .steps = steps,
          .result = left        ? out
                    : flips_bit ? out.mT()
                                : out.mH()});
  if (flips_bit) {
    out._set_conj(!out.is_conj());
  }
}

void write_permutation(const at::Tensor& out, const at::Tensor& pivots, int64_t count) {
  if (count == 0) {
    fill_with_identity(out);
    return;
  }
  constexpr const char* kMessage =
      "pivots passed to lu_unpack must be between 1 and LU.size(-2) inclusive.Did you properly "
      "pass the result of lu_factor?";
  const at::Tensor order = new_for_each(out, {out.size(-1)}, at::kInt);
  const at::Tensor used = pivots.narrow(-1, 0, count).expand(batch_and(out, {count}));
  submit({.routine = Routine::Permutation,
          .steps = checked_pivots(used, {out.size(-1), kMessage, kMessage}),
          .values = order});
  Work work(out);
  const Value row = work.coordinate(out.dim() - 2);
  work.submit(out, row == work.read(order.unsqueeze(-2), at::kLong));
}

// Into P, L and U.
void unpack(Outputs& outputs, const at::Tensor& factors, const at::Tensor& pivots, bool has_factors,
            bool has_permutation) {
  const int64_t count = std::min(factors.size(-2), factors.size(-1));
  if (has_factors) {
    // Both first, as either output may be the input.
    const at::Tensor lower = factors.narrow(-1, 0, count).tril(-1);
    const at::Tensor upper = factors.narrow(-2, 0, count).triu();
    outputs[1].copy_(lower).diagonal(0, -2, -1).fill_(1);
    outputs[2].copy_(upper);
  }
  if (has_permutation) {
    write_permutation(outputs[0], pivots, count);
  }
}

void lu_unpack(Outputs& outputs, const at::Tensor& factors, const at::Tensor& pivots,
               bool has_factors, bool has_permutation) {
  Inferred<at::meta::structured_lu_unpack>(outputs).meta(factors, pivots, has_factors,
                                                         has_permutation);
  unpack(outputs, factors, pivots, has_factors, has_permutation);
}

void lu(Outputs& outputs, const at::Tensor& a, bool pivot) {
  Inferred<at::meta::structured_linalg_lu>(outputs).meta(a, pivot);
  const LuFactors packed = room_for_lu(a);
  factor_lu(packed, a, pivot);
  unpack(outputs, packed.factors, packed.pivots, true, pivot);
}

void inverse(Outputs& outputs, const at::Tensor& a, bool check_errors) {
  Inferred<at::meta::structured_linalg_inv_ex>(outputs).meta(a, check_errors);
  LuFactors packed = room_for_lu(a);
  packed.info = outputs[1];
  factor_lu(packed, a, /*pivot=*/true);
  const int64_t order = a.size(-1);
  const at::Tensor identity = create_result({order, order}, {}, a.scalar_type(), a.device());
  fill_with_identity(identity);
  submit({.routine = Routine::LuSolve,
          .matrix = packed.factors,
          .sides = identity.mT(),
          .steps = packed.pivots,
          .result = outputs[0]});
  if (check_errors) {
    check_info(outputs[1], "linalg.inv_ex");
  }
}

// It keeps ATen's own composition of the operators above. The gradient reuses the
// factors, and whether those are the matrix's or its transpose's changes with PyTorch's version.
void solve(Outputs& outputs, const at::Tensor& a, const at::Tensor& b, bool left,
           bool check_errors) {
  Inferred<at::native::structured__linalg_solve_ex_out> op(outputs);
  op.meta(a, b, left, check_errors);
  op.impl(a, b, left, false, outputs[0], outputs[1], outputs[2], outputs[3]);
  if (check_errors) {
    check_info(outputs[3], "torch.linalg.solve_ex");
  }
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"linalg_lu_factor_ex", "", "linalg_lu_factor_ex.out"}, boxed(lu_factor));
  define(library, {"linalg_lu_solve", "", "linalg_lu_solve.out"}, boxed(lu_solve));
  define(library, {"lu_unpack", "", "lu_unpack.out"}, boxed(lu_unpack));
  define(library, {"linalg_lu", "", "linalg_lu.out"}, boxed(lu));
  define(library, {"linalg_inv_ex", "", "linalg_inv_ex.inverse"}, boxed(inverse));
  define(library, {"_linalg_solve_ex", "", "_linalg_solve_ex.result"}, boxed(solve));
}

}  // namespace
}  // namespace ext::aten
