// What the operators that gather and scatter have in common.
#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/core/List.h>
#include <ATen/core/Tensor.h>

#include "aten/support/work.h"

namespace ext::aten {

// How far from the start of a tensor its indices lead. They are checked against their bounds.
class Displacement {
 public:
  // The error names `op`. With `wraps`, a negative index counts from the end.
  Displacement(Work& work, const char* op, engine::Fault fault, bool wraps)
      : work_(work), op_(op), fault_(fault), wraps_(wraps) {}

  Displacement& add(Value index, int64_t size, int64_t stride);
  // For a row-major position in the whole tensor.
  Displacement& add_position(Value position, const at::TensorBase& tensor);

  // `strides` are the tensor's along the work's dimensions: 0 where the indices choose.
  Value gather(const at::TensorBase& tensor, at::IntArrayRef sizes, at::IntArrayRef strides);
  // Submits the work. `is_shared` is that of Scatter.
  void scatter(const at::TensorBase& tensor, at::IntArrayRef sizes, at::IntArrayRef strides,
               Value value, std::optional<Reducer> reducer, bool is_shared);

 private:
  Value checked(Value index, int64_t size);
  void advance(Value index, int64_t size, int64_t stride);

  Work& work_;
  const char* op_;
  engine::Fault fault_;
  bool wraps_;
  std::optional<Value> offset_;
  std::optional<Value> is_bad_;
  bool is_scaled_ = false;  // the offset is more than one index as it is
  int64_t span_ = 0;
};

// CPU's checks of an out= for the elements that an index or a mask selects. It may be undefined.
void check_out_of_selection(const char* op, const at::Tensor& out, const at::Tensor& self,
                            const at::Tensor& selector);

// The tensor's strides, with 0 along one dimension.
at::DimVector strides_without(const at::TensorBase& tensor, int64_t dim);

// The elements of `source` at an index along one dimension, which is known to be within bounds.
Value take_along(Work& work, const at::TensorBase& source, at::IntArrayRef sizes, int64_t dim,
                 Value index);

// Writes to the row of a one-dimensional tensor that each element names, if there is such a row.
// No two name the same.
void scatter_distinct(Work& work, const at::TensorBase& to, Value row, Value value);

using IndexList = c10::List<std::optional<at::Tensor>>;

// From what ATen's meta function makes of x[i]: an iterator over the result, x and the indices, and
// the sizes and byte strides of the dimensions that they index.
Displacement displacement_of(Work& work, const char* op, const at::TensorIteratorBase& iterator,
                             at::IntArrayRef sizes, at::IntArrayRef strides);

}  // namespace ext::aten
