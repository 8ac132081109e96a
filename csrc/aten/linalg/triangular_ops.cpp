// Triangular systems, and the symmetric factorizations that lead to them: Cholesky's and LDL.
#include <ATen/native/BatchLinearAlgebra.h>
#include <ATen/native/LinearAlgebraUtils.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/linalg_cholesky_ex_meta.h>
#include <ATen/ops/linalg_ldl_factor_ex_meta.h>
#include <ATen/ops/linalg_ldl_solve_meta.h>
#include <ATen/ops/triangular_solve_meta.h>

#include "aten/linalg/problem.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

// Transposes the equation or the matrix, where that saves a copy.
void substitute(at::Tensor out, at::Tensor matrix, at::Tensor sides, uint32_t options) {
  bool is_conjugated = (options & Solver::kConjugated) != 0 && matrix.is_complex();
  options &= ~Solver::kConjugated;
  if (matrix.is_conj()) {
    matrix = matrix.conj();
    is_conjugated = !is_conjugated;
  }
  if (!lies_by_columns(out) && lies_by_columns(out.mT())) {
    out = out.mT();
    sides = sides.mT();
    options ^= Solver::kFromRight | Solver::kTransposed;
  }
  // A matrix can only be conjugated while it is transposed.
  if (is_conjugated ? (options & Solver::kTransposed) == 0
                    : !lies_by_columns(matrix) && lies_by_columns(matrix.mT())) {
    matrix = matrix.mT();
    options ^= Solver::kUpper | Solver::kTransposed;
  }
  submit({.routine = Routine::TriangularSolve,
          .options = options | option_if(is_conjugated, Solver::kConjugated),
          .matrix = matrix,
          .sides = sides,
          .result = out});
}

void solve_triangular(Outputs& outputs, const at::Tensor& a, const at::Tensor& b, bool upper,
                      bool left, bool is_unit) {
  at::native::checkInputsSolver(a, b, left, "linalg.solve_triangular");
  const auto [sizes, matrix_sizes] = at::native::_linalg_broadcast_batch_dims(b, a);
  const bool by_rows = a.is_conj() && a.expand(matrix_sizes).mT().is_contiguous();  // as on CPU
  TORCH_CHECK(!outputs[0].defined() || outputs[0].dtype() == a.dtype(), "expected scalar type ",
              a.scalar_type(), " but found ", outputs[0].scalar_type());
  const at::Tensor& out = outputs.prepare(
      0, sizes, at::native::batched_matrix_contiguous_strides(sizes, !by_rows), a.options());
  substitute(out, a, b.to(a.scalar_type()),
             option_if(upper, Solver::kUpper) | option_if(!left, Solver::kFromRight) |
                 option_if(is_unit, Solver::kUnitDiagonal));
}

void triangular_solve(Outputs& outputs, const at::Tensor& b, const at::Tensor& a, bool upper,
                      bool transpose, bool is_unit) {
  Inferred<at::meta::structured_triangular_solve>(outputs).meta(b, a, upper, transpose, is_unit);
  TORCH_WARN_ONCE(
      "torch.triangular_solve is deprecated in favor of torch.linalg.solve_triangular.");
  for (const at::Tensor& out : {outputs[0], outputs[1]}) {
    if (out.numel() == 0) {  // as on CPU
      restride(out, out.sizes(), at::native::batched_matrix_contiguous_strides(out.sizes(), true));
    }
  }
  outputs[1].copy_(a);
  substitute(outputs[0], outputs[1], b,
             option_if(upper, Solver::kUpper) | option_if(transpose, Solver::kTransposed) |
                 option_if(is_unit, Solver::kUnitDiagonal));
}

void factor_cholesky(const at::Tensor& out, const at::Tensor& info, const at::Tensor& a,
                     bool upper) {
  submit({.routine = Routine::Cholesky,
          .options = option_if(upper, Solver::kUpper),
          .matrix = a,
          .result = out,
          .info = info});
}

void cholesky(Outputs& outputs, const at::Tensor& a, bool upper, bool check_errors) {
  Inferred<at::meta::structured_linalg_cholesky_ex>(outputs).meta(a, upper, check_errors);
  factor_cholesky(outputs[0], outputs[1], a, upper);
  if (check_errors) {
    check_info(outputs[1], "linalg.cholesky_ex");
  }
}

void cholesky_in_place(const at::Tensor& a, const at::Tensor& info, bool upper) {
  factor_cholesky(a, info, a, upper);
}

// The arguments have been checked and broadcast.
void cholesky_solve(Outputs& outputs, const at::Tensor& b, const at::Tensor& factor, bool upper) {
  const uint32_t triangle = option_if(upper, Solver::kUpper);
  const at::Tensor halfway = new_matrices(b, b.size(-2), b.size(-1));
  outputs[0] = new_matrices(b, b.size(-2), b.size(-1));
  substitute(halfway, factor, b, triangle | option_if(upper, kAdjoint));
  substitute(outputs[0], factor, halfway, triangle | option_if(!upper, kAdjoint));
}

void cholesky_inverse(Outputs& outputs, const at::Tensor& factor, bool upper) {
  at::native::squareCheckInputs(factor, "cholesky_inverse");
  if (outputs[0].defined()) {
    at::native::checkLinalgCompatibleDtype("cholesky_inverse", outputs[0], factor);
  }
  const at::Tensor inverse =
      place_for(outputs[0], new_matrices(factor, factor.size(-1), factor.size(-1)));
  const at::Tensor info = new_for_each(factor, {}, at::kInt);
  submit({.routine = Routine::CholeskyInverse,
          .options = option_if(upper, Solver::kUpper),
          .matrix = factor,
          .result = inverse,
          .info = info});
  deliver(outputs[0], inverse);
  check_info(info, "cholesky_inverse");
}

void ldl_factor(Outputs& outputs, const at::Tensor& a, bool hermitian, bool check_errors) {
  Inferred<at::meta::structured_linalg_ldl_factor_ex>(outputs).meta(a, hermitian, check_errors);
  submit({.routine = Routine::Ldl,
          .options = option_if(hermitian, Solver::kConjugated),
          .matrix = a,
          .result = outputs[0],
          .values = outputs[1],
          .info = outputs[2]});
  if (check_errors) {
    check_info(outputs[2], "torch.linalg.ldl_factor_ex");
  }
}

void ldl_solve(Outputs& outputs, const at::Tensor& factors, const at::Tensor& pivots,
               const at::Tensor& b, bool hermitian) {
  Inferred<at::meta::structured_linalg_ldl_solve>(outputs).meta(factors, pivots, b, hermitian);
  submit({.routine = Routine::LdlSolve,
          .options = option_if(hermitian, Solver::kConjugated),
          .matrix = factors,
          .sides = b,
          .steps = checked_pivots(
              pivots, {factors.size(-2),
                       "Pivots given to ldl_solve must all satisfy |pivot| >= 1. Did you properly "
                       "pass the result of ldl_factor?",
                       "Pivots given to ldl_solve must all satisfy |pivot| <= LD.size(-2). Did you "
                       "properly pass the result of ldl_factor?",
                       /*may_be_negative=*/true}),
          .result = outputs[0]});
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  at::native::cholesky_stub.set_privateuse1_dispatch_ptr(cholesky_in_place);
  define(library, {"cholesky", "", "cholesky.out"}, SharedWithCpu());
  define(library, {"linalg_cholesky_ex", "", "linalg_cholesky_ex.L"}, boxed(cholesky));
  define(library, {"_cholesky_solve_helper"}, boxed(cholesky_solve));
  define(library, {"cholesky_inverse", "", "cholesky_inverse.out"}, boxed(cholesky_inverse));
  define(library, {"linalg_solve_triangular", "", "linalg_solve_triangular.out"},
         boxed(solve_triangular));
  define(library, {"triangular_solve", "", "triangular_solve.X"}, boxed(triangular_solve));
  define(library, {"linalg_ldl_factor_ex", "", "linalg_ldl_factor_ex.out"}, boxed(ldl_factor));
  define(library, {"linalg_ldl_solve", "", "linalg_ldl_solve.out"}, boxed(ldl_solve));
}

}  // namespace
}  // namespace ext::aten
