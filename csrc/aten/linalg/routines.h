// Runs the targets' routines on tensors.
#pragma once

#include <ATen/core/Tensor.h>

#include "aten/support/work.h"

namespace ext::aten {

// Flushes, and returns where the tensor's first element lies.
std::byte* memory_of(const at::Tensor& tensor, bool will_write = true);
void run(const Routine& routine, const at::Tensor& on_device_of);

// An unsigned number that orders as the value does. The zeros are equal, and NaN comes last.
Value sort_key(Value x);

// Where the elements of `count` ranks from `first` on stand along a dimension, after a stable sort.
// The tensor has that dimension.
at::Tensor positions_by_rank(const at::Tensor& self, int64_t dim, bool descending, int64_t first,
                             int64_t count);

// out = alpha a b + beta out, for three matrices or batches of them, of one dtype and of matching
// sizes.
void multiply_matrices(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b,
                       const at::Scalar& alpha, const at::Scalar& beta);

}  // namespace ext::aten
