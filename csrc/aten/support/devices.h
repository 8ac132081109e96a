// For kernels with their operator's own signature, whose arguments nothing else checks.
#pragma once

#include <ATen/core/Tensor.h>

namespace ext::aten {

// It ignores undefined tensors, but the first is defined.
inline void check_on_one_device(std::initializer_list<at::Tensor> tensors) {
  const c10::Device first = tensors.begin()->device();
  for (const at::Tensor& tensor : tensors) {
    TORCH_CHECK(!tensor.defined() || tensor.device() == first,
                "Expected all tensors to be on the same device, but found at least two devices, ",
                first, " and ", tensor.device(), "!");
  }
}

}  // namespace ext::aten
