// Views that give a tensor the dimensions which an operator needs.
#pragma once

#include <ATen/core/Tensor.h>

namespace ext::aten {

inline at::Tensor at_least_1d(const at::Tensor& tensor) {
  return tensor.dim() == 0 ? tensor.unsqueeze(0) : tensor;
}

// A vector as one of `rank` dimensions.
inline at::Tensor along(const at::Tensor& vector, int64_t dim, int64_t rank) {
  at::DimVector sizes(rank, 1);
  sizes[dim] = vector.numel();
  return vector.view(sizes);
}

}  // namespace ext::aten
