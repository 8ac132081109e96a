// For kernels that call one of ATen's meta functions, or stand in for one.
#pragma once

#include "aten/support/outputs.h"

namespace ext::aten {

// Meta functions take an optional argument as at::OptionalScalarRef or at::OptionalTensorRef.
template <class T>
auto as_ref(const std::optional<T>& argument) {
  using Ref = std::conditional_t<std::is_same_v<T, at::Scalar>, at::OptionalScalarRef,
                                 at::OptionalTensorRef>;
  return argument ? Ref(*argument) : Ref();
}

// The first output, with the model's dtype and memory format.
inline const at::Tensor& prepare_like(Outputs& outputs, const at::Tensor& model,
                                      at::IntArrayRef sizes) {
  return outputs.prepare(0, sizes, {},
                         model.options().memory_format(model.suggest_memory_format()));
}

}  // namespace ext::aten
