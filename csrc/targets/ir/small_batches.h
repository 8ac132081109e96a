// Which work is a batch of small problems. Both targets run those by math/'s kernels, across the
// batch, and the rest by a library.
#pragma once

#include "math/short_fourier.h"
#include "targets/ir/kernel.h"

namespace ext {

bool is_small_batch(const Kernel& kernel, const Solver& solver);
bool is_small_batch(const Kernel& kernel, const Fourier& fourier);
bool is_small_batch(const Kernel& kernel, const Product& product);

// One of the kernel's inputs, with a batch of one stride. Its data is null if it is left out.
math::StridedMatrices strided_matrices(const BoundKernel& bound, int array);
// Null if it is left out.
std::byte* address_if_present(const BoundKernel& bound, int array);

math::SmallProblems small_problems(const BoundKernel& bound, const Solver& solver);
math::ShortSignals short_signals(const BoundKernel& bound, const Fourier& fourier);

}  // namespace ext
