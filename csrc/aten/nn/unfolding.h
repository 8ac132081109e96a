// Windows with each of their taps spelt out.
#pragma once

#include "aten/nn/sliding.h"

namespace ext::aten {

// A view of sizes [planes..., taps..., results...]. Taps in the padding are zero.
at::Tensor unfolded(const at::Tensor& input, const Slides& slides, at::IntArrayRef results);
// Its transpose. `values` has as many elements as that view, in its order.
void fold_into(const at::Tensor& out, const at::Tensor& values, const Slides& slides,
               at::IntArrayRef results);

}  // namespace ext::aten
