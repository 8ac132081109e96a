// For the dispatch stubs to which ATen's kernels hand an iterator.
#pragma once

#include <ATen/TensorIterator.h>

#include "aten/support/work.h"

namespace ext::aten {

// Work over the dimensions into which an iterator has merged its operands, in CPU's order.
class Iterated : public Work {
 public:
  explicit Iterated(const at::TensorIteratorBase& iterator);

  at::IntArrayRef sizes() const { return sizes_; }
  at::DimVector strides(int operand) const;
  Value operand(int operand);
  void finish(Value result);

 private:
  Iterated(const at::TensorIteratorBase& iterator, at::DimVector sizes);

  const at::TensorIteratorBase& iterator_;
  at::DimVector sizes_;
};

}  // namespace ext::aten
