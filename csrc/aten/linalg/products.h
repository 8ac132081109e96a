// Matrix products of tensors.
#pragma once

#include <ATen/core/Tensor.h>

#include "aten/support/work.h"

namespace ext::aten {

// out = alpha a b + beta out, for three matrices or batches of them, of one dtype and of matching
// sizes.
void multiply_matrices(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b,
                       const at::Scalar& alpha, const at::Scalar& beta);

}  // namespace ext::aten
