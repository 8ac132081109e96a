// Matrix products of tensors.
#pragma once

#include <ATen/core/Tensor.h>

#include "aten/support/work.h"

namespace ext::aten {

// The stride between rows, if they are contiguous and apart. With a `row_dim` of -1, for columns.
std::optional<int64_t> leading_stride(const at::Tensor& batch, int64_t row_dim = -2);

// Work over `out` whose `sums` are those of a b. No size is 0, and the dtypes are a Product's.
struct ProductWork : Work {
  ProductWork(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b,
              bool allows_tf32 = false);
  // With 4-bit numbers for b. They and their scales are contiguous.
  ProductWork(const at::Tensor& out, const at::Tensor& a, const at::Tensor& nibbles,
              const at::Tensor& scales);
};

// The term that a product is added to. With a factor of 0 it is not read.
struct Addend {
  at::Tensor tensor;
  at::Scalar factor = 0;
};

// out = alpha a b + addend, for three matrices or batches of them, of one dtype and of matching
// sizes. The addend is broadcast.
void multiply_matrices(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b,
                       const at::Scalar& alpha = 1, const Addend& addend = {});

}  // namespace ext::aten
