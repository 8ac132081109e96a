// For operators that have a backward pass of their own.
#pragma once

#include <ATen/TensorSubclassLikeUtils.h>
#include <torch/csrc/autograd/custom_function.h>

namespace ext::aten {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Such a tensor needs the operator's formula.
inline bool is_traced_or_transformed(const at::Tensor& tensor) {
  return tensor.defined() && (at::isTensorSubclassLike(tensor) || tensor._fw_grad(0).defined());
}

inline bool needs_gradients(at::TensorList inputs) {
  return at::GradMode::is_enabled() && !c10::InferenceMode::is_enabled() &&
         std::ranges::any_of(inputs, [](const at::Tensor& input) {
           return input.defined() && input.requires_grad();
         });
}

}  // namespace ext::aten
