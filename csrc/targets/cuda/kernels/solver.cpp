// A Solver's routines: copies into the form that cuSOLVER and cuBLAS want, and their calls.
#include "targets/cuda/kernels/matrix_steps.h"
#include "targets/cuda/kernels/small_batches.h"
#include "targets/support/reclaim.h"

namespace ext::cuda {
namespace {

class Solving {
 public:
  Solving(Queue& queue, const BoundKernel& bound, const Solver& solver)
      : queue_(queue), bound_(bound), solver_(solver) {}

  Author run() const {
    using enum Solver::Routine;
    const bool is_hermitian = solver_.has(Solver::kConjugated);
    switch (solver_.routine) {
      case Permutation:
        find_orders(queue_, values(solver_.rows), 0, steps_, solver_.columns);
        return Author::Us;
      case Ldl:
        factor_ldl(queue_, move(result_, matrix_, {.clears_upper = true}), is_hermitian,
                   values(least_), info_);
        return Author::Us;
      case LdlSolve:
        solve_ldl(queue_, move(result_, sides_), is_hermitian, matrix_, steps_);
        return Author::Us;
      case Lu:
        lu();
        break;
      case LuSolve:
        lu_solve();
        break;
      case Cholesky:
        cholesky();
        break;
      case CholeskyInverse:
        cholesky_inverse();
        break;
      case TriangularSolve:
        substitute(move(result_, sides_), matrix_,
                   {{triangle(), operation(), solver_.has(Solver::kUnitDiagonal)}});
        break;
      case Qr:
        cusolver().factor_qr(move(result_, matrix_), values(least_), unread_info(), take_);
        break;
      case FormQ:
        cusolver().form_q(move(result_, matrix_, {.cleared_from = solver_.columns}), scales(),
                          unread_info(), take_);
        break;
      case ApplyQ:
        cusolver().apply_q(move(result_, sides_), side(), operation(), spare_matrix(), scales(),
                           unread_info(), take_);
        break;
      case Eigh:
        cusolver().eigh(has_result() ? move(result_, matrix_) : spare_matrix(), triangle(),
                        has_result(), values(least_), info_, take_);
        break;
      case Eig:
        cusolver().eig(spare_matrix(), values(least_), result_, info_, take_);
        break;
      case Svd:
        svd();
        break;
      case LeastSquares:
        TORCH_INTERNAL_ASSERT(false, "the limits rule it out");
    }
    return Author::Library;
  }

 private:
  struct Substitution {
    int triangle;
    int operation;
    bool is_unit;
  };

  const Cusolver& cusolver() const { return queue_.gpu.cusolver(queue_.stream); }
  const Cublas& cublas() const { return queue_.gpu.cublas(queue_.stream); }
  bool has_result() const { return result_.memory != nullptr; }

  // A batched function gives each matrix a block or so, which is too little for a few large ones.
  bool is_worth_batching(int64_t order) const {
    return solver_.batch > 1 && solver_.batch <= INT32_MAX && order <= 32 * solver_.batch &&
           order <= 512;
  }

  int triangle() const {
    return solver_.has(Solver::kUpper) ? cublas_api::kUpperTriangle : cublas_api::kLowerTriangle;
  }
  int side() const {
    return solver_.has(Solver::kFromRight) ? cublas_api::kRightSide : cublas_api::kLeftSide;
  }
  int adjoint() const {
    return is_complex(dtype_) ? cublas_api::kConjugateTranspose : cublas_api::kTranspose;
  }
  int operation() const {
    return !solver_.has(Solver::kTransposed)  ? cublas_api::kAsItIs
           : solver_.has(Solver::kConjugated) ? adjoint()
                                              : cublas_api::kTranspose;
  }

  DenseBatch output(int array, int64_t rows, int64_t columns) const {
    return {address_if_present(bound_, array), bound_.kernel->arrays[array].access.dtype,
            solver_.batch, rows, columns};
  }
  DenseBatch values(int64_t count) const { return output(Solver::kValues, count, 1); }
  DenseBatch scratch(DType dtype, int64_t rows, int64_t columns) const {
    return {take_(solver_.batch * rows * columns * size_of(dtype)), dtype, solver_.batch, rows,
            columns};
  }
  int* unread_info() const { return reinterpret_cast<int*>(scratch(DType::Int32, 1, 1).memory); }

  DenseBatch move(const DenseBatch& to, const StridedMatrices& from,
                  const MatrixMove& how = {}) const {
    return move_matrices(queue_, to, from, how);
  }
  DenseBatch spare_matrix() const {
    return move(scratch(dtype_, solver_.rows, solver_.columns), matrix_);
  }
  DenseBatch scales() const { return move(scratch(dtype_, solver_.columns, 1), steps_); }
  void** pointers_to(const StridedMatrices& matrices) const {
    auto** const pointers = reinterpret_cast<void**>(take_(solver_.batch * sizeof(void*)));
    point_at(queue_, pointers, matrices, dtype_, solver_.batch);
    return pointers;
  }

  // Solves with one triangle of the factors after the other, in place.
  void substitute(const DenseBatch& x, const StridedMatrices& factors,
                  std::initializer_list<Substitution> substitutions) const {
    const bool is_batched = is_worth_batching(solver_.rows);
    void** const each_factor = is_batched ? pointers_to(factors) : nullptr;
    void** const each_x = is_batched ? pointers_to(strided(x)) : nullptr;
    for (const auto [triangle, operation, is_unit] : substitutions) {
      const Triangular system{dtype_,
                              side(),
                              triangle,
                              operation,
                              is_unit,
                              static_cast<int>(x.rows),
                              static_cast<int>(x.columns),
                              static_cast<int>(factors.column_stride)};
      if (is_batched) {
        cublas().substitute(system, each_factor, each_x, x.count);
        continue;
      }
      for (int64_t i = 0; i < x.count; ++i) {
        cublas().substitute(system,
                            static_cast<const std::byte*>(factors.data) +
                                i * factors.batch_stride * size_of(dtype_),
                            x[i]);
      }
    }
  }

  void lu() const {
    const bool swaps_rows = !solver_.has(Solver::kNoPivoting);
    int* const pivots = swaps_rows ? reinterpret_cast<int*>(values(least_).memory) : nullptr;
    move(result_, matrix_);
    if (solver_.rows == solver_.columns && is_worth_batching(least_)) {
      cublas().factor_lu(dtype_, least_, pointers_to(strided(result_)), pivots, info_,
                         solver_.batch);
    } else {
      cusolver().factor_lu(result_, pivots, info_, take_);
    }
    if (!swaps_rows) {
      find_orders(queue_, values(least_), 1, {}, 0);
    }
  }

  void lu_solve() const {
    using namespace cublas_api;
    const DenseBatch orders = scratch(DType::Int32, solver_.rows, 1);
    const auto* const order = reinterpret_cast<const int*>(orders.memory);
    find_orders(queue_, orders, 0, steps_, solver_.rows);
    if (!solver_.has(Solver::kTransposed)) {
      substitute(move(result_, sides_, {.order = order}), matrix_,
                 {{kLowerTriangle, kAsItIs, true}, {kUpperTriangle, kAsItIs, false}});
      return;
    }
    const DenseBatch x = move(scratch(dtype_, result_.rows, result_.columns), sides_);
    substitute(x, matrix_,
               {{kUpperTriangle, operation(), false}, {kLowerTriangle, operation(), true}});
    move(result_, strided(x), {.order = order, .undoes_order = true});
  }

  void cholesky() const {
    const bool is_upper = solver_.has(Solver::kUpper);
    move(result_, matrix_);
    if (is_worth_batching(least_)) {
      cusolver().factor_cholesky(result_, triangle(), info_, pointers_to(strided(result_)));
    } else {
      cusolver().factor_cholesky(result_, triangle(), info_, take_);
    }
    move(result_, strided(result_), {.clears_upper = !is_upper, .clears_lower = is_upper});
    inspect(queue_, Inspection::NanOnDiagonal, result_, strided(result_), info_);
  }

  void cholesky_inverse() const {
    const bool is_upper = solver_.has(Solver::kUpper);
    const DenseBatch x = move(scratch(dtype_, least_, least_), {}, {.cleared_from = 0});
    substitute(x, strided(spare_matrix()),
               {{triangle(), is_upper ? adjoint() : cublas_api::kAsItIs, false},
                {triangle(), is_upper ? cublas_api::kAsItIs : adjoint(), false}});
    move(result_, strided(x), {.mirrors_lower = true});
    inspect(queue_, Inspection::ZeroOnDiagonal, result_, matrix_, info_);
  }

  void svd() const {
    const int64_t rows = solver_.rows;
    const int64_t columns = solver_.columns;
    const DenseBatch vh =
        output(Solver::kExtra, solver_.has(Solver::kFullMatrices) ? columns : least_, columns);
    if (solver_.batch > 1 && std::max(rows, columns) <= Cusolver::kJacobiOrder) {
      const DenseBatch u = scratch(dtype_, rows, rows);
      const DenseBatch v = scratch(dtype_, columns, columns);
      cusolver().svd_by_rotations(spare_matrix(), has_result(), values(least_), u, v, info_, take_);
      if (has_result()) {
        move(result_, strided(u));
        move(vh, transposed(strided(v)), {.conjugates = true});
      }
    } else if (rows >= columns) {
      cusolver().svd(spare_matrix(), values(least_), result_, vh, info_, take_);
    } else {
      // The transpose's factors are these two, transposed and in each other's place.
      const DenseBatch first = has_result() ? scratch(dtype_, columns, vh.rows) : result_;
      const DenseBatch second = has_result() ? scratch(dtype_, rows, rows) : result_;
      cusolver().svd(move(scratch(dtype_, columns, rows), transposed(matrix_)), values(least_),
                     first, second, info_, take_);
      if (has_result()) {
        move(result_, transposed(strided(second)));
        move(vh, transposed(strided(first)));
      }
    }
    inspect(queue_, Inspection::AnyNan, {nullptr, dtype_, solver_.batch, rows, columns}, matrix_,
            info_);
  }

  Queue& queue_;
  const BoundKernel& bound_;
  const Solver& solver_;
  const TakeScratch take_ = bound_.bindings.take_scratch;
  const DType dtype_ = bound_.kernel->arrays[Solver::kMatrix].access.dtype;
  const int64_t least_ = std::min(solver_.rows, solver_.columns);
  const StridedMatrices matrix_ = strided_matrices(bound_, Solver::kMatrix);
  const StridedMatrices sides_ = strided_matrices(bound_, Solver::kSides);
  const StridedMatrices steps_ = strided_matrices(bound_, Solver::kSteps);
  const DenseBatch result_ = output(Solver::kResult, solver_.result_rows, solver_.result_columns);
  int* const info_ = reinterpret_cast<int*>(address_if_present(bound_, Solver::kInfo));
};

}  // namespace

Author run(Queue& queue, const BoundKernel& bound, const Solver& solver) {
  if (is_small_batch(*bound.kernel, solver)) {
    solve_small_batch(queue, bound, solver);
    return Author::Us;
  }
  return with_room_on(queue.stream.device, [&] { return Solving(queue, bound, solver).run(); });
}

}  // namespace ext::cuda
