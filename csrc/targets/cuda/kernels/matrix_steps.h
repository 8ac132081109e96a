// Launches the kernels of device/matrices.cuh and device/ldl.cuh.
#pragma once

#include "math/small_matrices.h"
#include "targets/cuda/kernels/kernel_kinds.h"

namespace ext::cuda {

using math::StridedMatrices;

inline StridedMatrices strided(const DenseBatch& batch) {
  return {batch.memory, batch.rows * batch.columns, 1, batch.rows};
}

inline StridedMatrices transposed(const StridedMatrices& matrices) {
  return {matrices.data, matrices.batch_stride, matrices.column_stride, matrices.row_stride};
}

// Returns `to`. Unless it changes the order, it may copy matrices onto themselves.
DenseBatch move_matrices(Queue& queue, const DenseBatch& to, const StridedMatrices& from,
                         const MatrixMove& how = {});

// For the libraries' batched functions. `pointers` has room for one to each matrix.
void point_at(Queue& queue, void** pointers, const StridedMatrices& matrices, DType dtype,
              int64_t count);

// Numbers the rows from `first` on, and swaps the numbers as the pivots say.
void find_orders(Queue& queue, const DenseBatch& orders, int first, const StridedMatrices& pivots,
                 int64_t pivot_count);

// The matrices have the dtype and sizes of `shape`.
void inspect(Queue& queue, Inspection inspection, const DenseBatch& shape,
             const StridedMatrices& matrices, int* info);

// Both in place.
void factor_ldl(Queue& queue, const DenseBatch& a, bool is_hermitian, const DenseBatch& pivots,
                int* info);
void solve_ldl(Queue& queue, const DenseBatch& sides, bool is_hermitian,
               const StridedMatrices& factors, const StridedMatrices& pivots);

}  // namespace ext::cuda
