// An engine task in terms of tensors.
#pragma once

#include <ATen/core/TensorBase.h>

#include "aten/support/dtypes.h"
#include "engine/graph/call.h"
#include "engine/graph/task.h"

namespace ext::aten {

using engine::apply;
using engine::DimMask;
using engine::Value;

// The current stream of the tensor's device.
Stream stream_for(const at::TensorBase& tensor);

// The tensor's elements, ignoring its conjugate and negative bits.
engine::View view_of(const at::TensorBase& tensor, DType dtype);

// The tensor's memory under other sizes and strides, which must outlive the view.
engine::View view_as(const at::TensorBase& tensor, at::IntArrayRef sizes, at::IntArrayRef strides);

// What a tensor's conjugate and negative bits make of its elements. It is its own inverse.
Value with_bits_of(const at::TensorBase& tensor, Value value);

class Work : public engine::Task {
 public:
  // Iterates over the tensor's elements in their memory order, on its device's current stream.
  explicit Work(const at::TensorBase& tensor) : Work(tensor, tensor.strides()) {}
  Work(const at::TensorBase& tensor, at::IntArrayRef order_strides)
      : Work(tensor, tensor.sizes(), order_strides) {}
  // Over other sizes, on the tensor's device.
  Work(const at::TensorBase& tensor, at::IntArrayRef sizes, at::IntArrayRef order_strides);

  // A CPU tensor has one element, which is read now.
  Value read(const at::TensorBase& tensor, at::ScalarType type);
  Value read(const at::TensorBase& tensor) { return read(tensor, tensor.scalar_type()); }
  // Exact, unlike a number in a formula, which is a double.
  Value integer(int64_t number) { return constant(DType::Int64, number); }
  // Throws if the number does not fit the dtype.
  Value number(const at::Scalar& number, at::ScalarType type);
  Value cast_number(const at::Scalar& number, at::ScalarType type);
  void write(const at::TensorBase& tensor, Value value);

  void submit();
  void submit(const at::TensorBase& tensor, Value value) {
    write(tensor, value);
    submit();
  }

 private:
  Stream stream_;
};

}  // namespace ext::aten
