// Attention, forward and backward, in memory that grows only linearly with the length.
#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/generator.h"

namespace ext::aten {

// softmax(scale query key' + mask) value. All but the last two dimensions are broadcast, and groups
// of query heads may share a key head.
struct Attending {
  at::Tensor query;
  at::Tensor key;
  at::Tensor value;
  at::Tensor mask;  // optional
  double scale;
  bool is_causal = false;
  double dropout = 0;
  runtime::Draw draw{};  // a counter for each weight

  struct Results {
    at::Tensor output;
    at::Tensor norms;
  };
  // Of the query, the key, the value and the mask. They may still have to be summed where those
  // were broadcast.
  using Gradients = std::array<at::Tensor, 4>;

  // The leading dimensions of the output. None if the tensors do not go together.
  std::optional<at::DimVector> batch_sizes() const;
  at::DimVector sizes_of(int64_t rows, int64_t columns) const;

  // Empty strides mean contiguous.
  Results attend(at::IntArrayRef strides) const;
  // Without the mask's.
  Gradients differentiate(const at::Tensor& gradient, const Results& results) const;

  // These two hold all weights at once. They are made of operators, which autograd can follow.
  at::Tensor weights() const;
  Gradients differentiate_by_formula(const at::Tensor& gradient) const;
};

}  // namespace ext::aten
