// Half types are combined in float, and rounded once.
#pragma once

#include <ATen/core/Tensor.h>

namespace ext::aten {

// `update` gets a copy in float, which is then rounded back.
inline void update_in_float(const at::Tensor& self,
                            c10::function_ref<void(const at::Tensor&)> update) {
  if (!at::isReducedFloatingType(self.scalar_type())) {
    update(self);
    return;
  }
  const at::Tensor wide = self.to(at::kFloat);
  update(wide);
  self.copy_(wide);
}

}  // namespace ext::aten
