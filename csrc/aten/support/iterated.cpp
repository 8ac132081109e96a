#include "aten/support/iterated.h"

#include <c10/util/strides.h>

namespace ext::aten {

Iterated::Iterated(const at::TensorIteratorBase& iterator)
    : Iterated(iterator, at::DimVector(iterator.shape().rbegin(), iterator.shape().rend())) {}

Iterated::Iterated(const at::TensorIteratorBase& iterator, at::DimVector sizes)
    : Work(iterator.tensor_base(0), sizes, c10::contiguous_strides(sizes)),
      iterator_(iterator),
      sizes_(std::move(sizes)) {}

at::DimVector Iterated::strides(int operand) const {
  at::DimVector strides(iterator_.strides(operand).rbegin(), iterator_.strides(operand).rend());
  for (int64_t& stride : strides) {
    stride /= iterator_.element_size(operand);
  }
  return strides;
}

Value Iterated::operand(int operand) {
  const at::TensorBase& tensor = iterator_.tensor_base(operand);
  return with_bits_of(tensor, load(view_as(tensor, sizes_, strides(operand))));
}

void Iterated::finish(Value result) {
  const at::TensorBase& out = iterator_.tensor_base(0);
  store(view_as(out, sizes_, strides(0)), with_bits_of(out, result));
  submit();
}

}  // namespace ext::aten
