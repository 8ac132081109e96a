// Windows that slide over a tensor's last dimensions, its plane: what pooling and resizing share.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "aten/support/work.h"

namespace ext::aten {

// A window that slides along a padded dimension.
struct Slide {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  int64_t results_for(int64_t size) const;
  // From a window's first tap to its last.
  int64_t extent() const { return (taps - 1) * dilation + 1; }
};

// As operators take them. One number stands for all dimensions, and no stride for the size.
struct Slides {
  at::IntArrayRef size;
  at::IntArrayRef stride;
  at::IntArrayRef padding;
  at::IntArrayRef dilation;

  Slide along(int64_t axis) const;
};

// The windows along one dimension. The tables are optional; see Sliding.
struct Axis {
  Slide slide;
  at::Tensor bounds;
  at::Tensor weights;
};
using Axes = std::vector<Axis>;

// Calls make(axis, length, results) for each dimension of the planes.
template <class MakeAxis>
Axes axes_of(const at::Tensor& input, const at::Tensor& result, int64_t rank, MakeAxis make) {
  Axes axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    axes.push_back(make(axis, input.size(axis - rank), result.size(axis - rank)));
  }
  return axes;
}

// Windows of up to so many taps. `formula` gives the first tap and the end for a window's number.
Axis bounded_axis(int64_t taps, int64_t windows, const at::Tensor& like,
                  c10::function_ref<std::pair<Value, Value>(Value window)> formula);
// Gives it weights, which `formula` computes from the numbers of the window and of the tap.
void weigh(Axis& axis, int64_t windows, at::TensorOptions options,
           c10::function_ref<Value(Value window, Value tap)> formula);

// What windows over the tensor are folded in: floats, doubles or int64.
at::ScalarType outcome_type_for(const at::Tensor& input);

// Turns a window's outcome into the result.
using Finish = c10::function_ref<Value(Work&, Value)>;

// With Spread, `input` has the windows' results, and `out` the plane that they slide over.
void slide(
    Sliding::Result result, const at::Tensor& out, const at::Tensor& input, const Axes& axes,
    at::ScalarType type, Finish finish = [](Work&, Value outcome) { return outcome; });

}  // namespace ext::aten
