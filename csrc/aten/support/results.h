// Creates and resizes device tensors.
#pragma once

#include <ATen/core/Tensor.h>

namespace ext::aten {

// A tensor that an operator is about to write. It has no memory until a kernel needs some.
// Empty strides mean contiguous.
at::Tensor create_result(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type,
                         c10::Device device);

// Sets sizes and strides, and grows the storage if they need it.
void restride(const at::Tensor& tensor, at::IntArrayRef sizes, at::IntArrayRef strides);

// The strides that a copy of the tensor gets: its own order, without gaps or repeats.
std::vector<int64_t> dense_strides_of(const at::TensorBase& tensor);

}  // namespace ext::aten
