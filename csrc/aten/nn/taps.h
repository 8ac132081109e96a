// Operators in which each result reads a few places of a plane, the same in every plane: pooling,
// padding, resampling and convolution. A table lists those places, its taps.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace ext::aten {

// The taps along one dimension. Both tensors are [taps, results].
struct Axis {
  int64_t size;
  at::Tensor places;   // those outside the size read as zero
  at::Tensor weights;  // optional
};

// Maps each of the last dimensions of an input and of its result to an axis.
template <class MakeAxis>
std::vector<Axis> axes_of(const at::Tensor& input, const at::Tensor& result, int64_t rank,
                          MakeAxis make) {
  std::vector<Axis> axes;
  axes.reserve(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    axes.push_back(make(axis, input.size(axis - rank), result.size(axis - rank)));
  }
  return axes;
}

// 0, 1, ... as Int64 on the tensor's device.
at::Tensor count_to(int64_t end, const at::Tensor& like);

// A window that slides along a padded dimension.
struct Slide {
  int64_t taps;
  int64_t stride;
  int64_t padding;
  int64_t dilation;

  int64_t results_for(int64_t size) const;
  Axis axis(int64_t size, int64_t results, const at::Tensor& like) const;
};

// A plane is a tensor's last dimensions, one for each axis, and both taps and results count
// through them in row-major order.
class Taps {
 public:
  explicit Taps(const std::vector<Axis>& axes);

  // [planes, taps, results]
  at::Tensor read(const at::Tensor& input) const;
  // Each result is the weighted sum of its taps.
  void sum(const at::Tensor& out, const at::Tensor& input) const;
  // Where in the plane the largest of each result's taps lies.
  void find_largest(const at::Tensor& places, const at::Tensor& input) const;
  // The transpose of `read` or of `sum`, whichever makes as many elements as `values` has.
  void spread(const at::Tensor& out, const at::Tensor& values) const;

 private:
  at::Tensor planes_of(const at::Tensor& tensor) const;
  at::DimVector sizes_for(const at::Tensor& planes) const;

  int64_t rank_;
  int64_t area_ = 1;
  at::Tensor places_;  // [taps, results]; -1 is outside
  at::Tensor weights_;
};

}  // namespace ext::aten
