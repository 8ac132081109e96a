// Pooling.
#include <ATen/core/Tensor.h>
#include <ATen/ops/avg_pool2d_backward_meta.h>
#include <ATen/ops/avg_pool2d_meta.h>
#include <ATen/ops/max_pool2d_with_indices_backward_meta.h>
#include <ATen/ops/max_pool2d_with_indices_meta.h>
#include <c10/util/accumulate.h>

#include "aten/nn/sliding.h"
#include "aten/support/boxed.h"
#include "aten/support/meta.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

using namespace at::meta;
using at::IntArrayRef;

using enum Sliding::Result;

Axes sliding_axes(const Slides& slides, int64_t rank) {
  Axes axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    axes.push_back({slides.along(axis)});
  }
  return axes;
}

// The places are found apart, and so not at all where nothing reads them.
void pool_maxima(const at::Tensor& out, const at::Tensor& places, const at::Tensor& self,
                 const Axes& axes) {
  constexpr int64_t kPlacesInAFloat = 1 << 24;
  const int64_t area = c10::multiply_integers(self.sizes().slice(self.dim() - axes.size()));
  const at::ScalarType type = outcome_type_for(self);
  slide(Place, places, self, axes,
        type == at::kFloat && area > kPlacesInAFloat ? at::kDouble : type, [&](Work&, Value place) {
          return where(place < static_cast<double>(Sliding::kNowhere), place, constant(place, 0));
        });
  // A window without a tap has the lowest number of the tensor's own dtype.
  slide(Max, out, self, axes, type, [&](Work&, Value best) {
    const double lowest =
        self.is_signed() ? -std::ldexp(1, 8 * static_cast<int>(self.itemsize()) - 1) : 0;
    return self.is_floating_point() ? best : maximum(best, constant(best, lowest));
  });
}

void max_pool(Outputs& outputs, const at::Tensor& self, IntArrayRef size, IntArrayRef stride,
              IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {
  Inferred<structured_max_pool2d_with_indices>(outputs).meta(self, size, stride, padding, dilation,
                                                             ceil_mode);
  check_dtype("max_pool2d", Dtypes::NoBool, self.scalar_type());
  pool_maxima(outputs[0], outputs[1], self, sliding_axes({size, stride, padding, dilation}, 2));
}

void max_pool_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                       IntArrayRef size, IntArrayRef stride, IntArrayRef padding,
                       IntArrayRef dilation, bool ceil_mode, const at::Tensor& places) {
  Inferred<structured_max_pool2d_with_indices_backward>(outputs).meta(
      gradient, self, size, stride, padding, dilation, ceil_mode, places);
  const at::Tensor& out = outputs[0];
  const at::Tensor planes = out.zero_().flatten(-2);
  planes.scatter_add_(-1, places.flatten(-2), gradient.flatten(-2));
  if (!planes.is_alias_of(out)) {
    out.copy_(planes.view(out.sizes()));
  }
}

// Sums over boxes, and what each is divided by.
struct Boxes {
  Axes axes;
  int64_t divisor = 0;
  at::Tensor divisors;  // of each result in a plane, where they differ

  Value divided(Work& work, Value sum, at::ScalarType type) const {
    const Value by =
        divisors.defined() ? work.read(divisors, type) : work.cast_number(divisor, type);
    return sum / by;
  }
  void average(const at::Tensor& out, const at::Tensor& input) const {
    const at::ScalarType type = outcome_type_for(input);
    // Adding zero makes it positive, as a sum that starts from zero is.
    slide(Sum, out, input, axes, type,
          [&](Work& work, Value sum) { return divided(work, sum + 0, type); });
  }
  void spread(const at::Tensor& out, const at::Tensor& gradient) const {
    const at::ScalarType type = outcome_type_for(gradient);
    const at::Tensor shares = create_result(gradient.sizes(), {}, type, gradient.device());
    shares.unsafeGetTensorImpl()->empty_tensor_restride(out.suggest_memory_format());
    if (shares.numel() > 0) {
      Work work(shares);
      work.submit(shares, divided(work, work.read(gradient, type), type));
    }
    slide(Spread, out, shares, axes, type);
  }
};

// `count` gives the taps along one axis, for a window's number there.
at::Tensor box_sizes(const at::Tensor& result, int64_t rank,
                     c10::function_ref<Value(int64_t axis, Value window)> count) {
  const at::Tensor sizes = create_result(result.sizes().slice(result.dim() - rank), {},
                                         outcome_type_for(result), result.device());
  Work work(sizes);
  Value size = work.integer(1);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Value taps = count(axis, work.coordinate(axis));
    size = size * maximum(taps, work.integer(1));
  }
  work.submit(sizes, size);
  return sizes;
}

Boxes sliding_boxes(const at::Tensor& input, const at::Tensor& result, int64_t rank,
                    const Slides& slides, bool counts_padding, std::optional<int64_t> divisor) {
  // Where counting begins and ends, with the padding's start as 0.
  const auto counted = [&](int64_t axis) {
    const int64_t padding = slides.along(axis).padding;
    const int64_t first = counts_padding ? 0 : padding;
    return std::pair(first, input.size(axis - rank) + 2 * padding - first);
  };
  int64_t taps = 1;
  bool are_whole = true;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Slide slide = slides.along(axis);
    taps *= slide.taps;
    are_whole &= counted(axis).first == 0 &&
                 (result.size(axis - rank) - 1) * slide.stride + slide.taps <= counted(axis).second;
  }
  if (divisor || are_whole) {
    return {sliding_axes(slides, rank), divisor.value_or(taps)};
  }
  return {sliding_axes(slides, rank), 0, box_sizes(result, rank, [&](int64_t axis, Value window) {
            const auto [first, end] = counted(axis);
            const Value start = window * slides.along(axis).stride;
            return minimum(start + slides.along(axis).taps, constant(start, end)) -
                   maximum(start, constant(start, first));
          })};
}

void avg_pool(Outputs& outputs, const at::Tensor& self, IntArrayRef size, IntArrayRef stride,
              IntArrayRef padding, bool ceil_mode, bool counts_padding,
              std::optional<int64_t> divisor) {
  Inferred<structured_avg_pool2d>(outputs).meta(self, size, stride, padding, ceil_mode,
                                                counts_padding, divisor);
  check_dtype("avg_pool2d", self.scalar_type() == at::kLong ? Dtypes::Integers : Dtypes::Floating,
              self.scalar_type());
  sliding_boxes(self, outputs[0], 2, {size, stride, padding}, counts_padding, divisor)
      .average(outputs[0], self);
}

void avg_pool_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                       IntArrayRef size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                       bool counts_padding, std::optional<int64_t> divisor) {
  Inferred<structured_avg_pool2d_backward>(outputs).meta(gradient, self, size, stride, padding,
                                                         ceil_mode, counts_padding, divisor);
  sliding_boxes(self, gradient, 2, {size, stride, padding}, counts_padding, divisor)
      .spread(outputs[0], gradient);
}

std::pair<Value, Value> adaptive_bounds(Value window, int64_t length, int64_t results) {
  const Value scaled = window * length;
  return {scaled / results, (scaled + (length + results - 1)) / results};
}

Axes adaptive_axes(const at::Tensor& input, const at::Tensor& result, int64_t rank) {
  return axes_of(input, result, rank, [&](int64_t, int64_t length, int64_t results) {
    return length % results == 0
               ? Axis{{length / results, length / results}}
               : bounded_axis(length / results + 2, results, input, [&](Value window) {
                   return adaptive_bounds(window, length, results);
                 });
  });
}

Boxes adaptive_boxes(const at::Tensor& input, const at::Tensor& result, int64_t rank) {
  return {adaptive_axes(input, result, rank), 0,
          box_sizes(result, rank, [&](int64_t axis, Value window) {
            const auto [first, end] =
                adaptive_bounds(window, input.size(axis - rank), result.size(axis - rank));
            return end - first;
          })};
}

void adaptive_avg_pool(Outputs& outputs, const at::Tensor& self, IntArrayRef result_sizes) {
  TORCH_CHECK(result_sizes.size() == 2, "adaptive_avg_pool2d: output_size must be 2");
  TORCH_CHECK(self.dim() == 3 || self.dim() == 4,
              "adaptive_avg_pool2d(): Expected 3D or 4D tensor, but got ", self.sizes());
  for (const int64_t dim : {-2, -1}) {
    TORCH_CHECK(self.size(dim) > 0,
                "adaptive_avg_pool2d(): Expected input to have non-zero size for non-batch "
                "dimensions, but input has sizes ",
                self.sizes(), " with dimension ", dim + self.dim(), " being empty");
  }
  check_dtype("adaptive_avg_pool2d", Dtypes::Floating, self.scalar_type());
  at::DimVector sizes(self.sizes());
  std::ranges::copy(result_sizes, sizes.end() - 2);
  if (const at::Tensor& out = prepare_like(outputs, self, sizes); out.numel() > 0) {
    adaptive_boxes(self, out, 2).average(out, self);
  }
}

void adaptive_avg_pool_backward(Outputs& outputs, const at::Tensor& gradient,
                                const at::Tensor& self) {
  const auto planes_of = [](const at::Tensor& x) { return x.sizes().slice(0, x.dim() - 2); };
  TORCH_CHECK((self.dim() == 3 || self.dim() == 4) && gradient.dim() == self.dim() &&
                  planes_of(gradient) == planes_of(self),
              "The gradient of adaptive_avg_pool2d has sizes ", gradient.sizes(),
              ", but its input ", self.sizes());
  const at::Tensor& out = prepare_like(outputs, self, self.sizes());
  gradient.numel() == 0 ? void(out.zero_())
                        : adaptive_boxes(self, gradient, 2).spread(out, gradient);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  const auto forward = [](const std::string& name) { return Overloads{name, "", name + ".out"}; };
  define(library, forward("max_pool2d_with_indices"), boxed(max_pool));
  define(library, backward_of("max_pool2d_with_indices"), boxed(max_pool_backward));
  define(library, forward("avg_pool2d"), boxed(avg_pool));
  define(library, backward_of("avg_pool2d"), boxed(avg_pool_backward));
  define(library, {"_adaptive_avg_pool2d", "", "adaptive_avg_pool2d.out"},
         boxed(adaptive_avg_pool));
  define(library, {"_adaptive_avg_pool2d_backward"}, boxed(adaptive_avg_pool_backward));
}

}  // namespace
}  // namespace ext::aten
