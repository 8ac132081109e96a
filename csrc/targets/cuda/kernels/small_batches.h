// Launches the kernels of device/small.cuh, for the work that is_small_batch picks.
#pragma once

#include "targets/cuda/kernels/kernel_kinds.h"
#include "targets/ir/small_batches.h"

namespace ext::cuda {

void solve_small_batch(Queue& queue, const BoundKernel& bound, const Solver& solver);
void transform_small_batch(Queue& queue, const BoundKernel& bound, const Fourier& fourier);
void multiply_small_batch(Queue& queue, const BoundKernel& bound, const Product& product,
                          std::byte* sums);

}  // namespace ext::cuda
