// Pooling.
#include <ATen/core/Tensor.h>
#include <ATen/native/Pool.h>
#include <ATen/ops/adaptive_max_pool2d_backward_meta.h>
#include <ATen/ops/adaptive_max_pool2d_meta.h>
#include <ATen/ops/adaptive_max_pool3d_backward_meta.h>
#include <ATen/ops/adaptive_max_pool3d_meta.h>
#include <ATen/ops/avg_pool2d_backward_meta.h>
#include <ATen/ops/avg_pool2d_meta.h>
#include <ATen/ops/avg_pool3d_backward_meta.h>
#include <ATen/ops/avg_pool3d_meta.h>
#include <ATen/ops/max_pool2d_with_indices_backward_meta.h>
#include <ATen/ops/max_pool2d_with_indices_meta.h>
#include <c10/util/accumulate.h>
#include <c10/util/strides.h>

#include "aten/nn/places.h"
#include "aten/nn/sliding.h"
#include "aten/support/boxed.h"
#include "aten/support/meta.h"
#include "aten/support/results.h"
#include "engine/schedule/device.h"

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

// ATen has no meta classes for these two.
struct MaxPool3dMeta : at::impl::MetaBase {
  static at::DimVector result_sizes(const at::Tensor& self, const Slides& slides, bool ceil_mode) {
    const auto fits = [](IntArrayRef numbers) {
      return numbers.size() == 1 || numbers.size() == 3;
    };
    constexpr const char* kOrThree = " a single int, or a tuple of three ints";
    TORCH_CHECK(fits(slides.size), "max_pool3d: kernel_size must either be", kOrThree);
    TORCH_CHECK(slides.stride.empty() || fits(slides.stride),
                "max_pool3d: stride must either be omitted,", kOrThree);
    TORCH_CHECK(fits(slides.padding), "max_pool3d: padding must either be", kOrThree);
    TORCH_CHECK(fits(slides.dilation), "max_pool3d: dilation must be either", kOrThree);
    TORCH_CHECK(self.dim() == 4 || self.dim() == 5,
                "non-empty 4D or 5D (batch mode) tensor expected for input");
    at::DimVector sizes(self.sizes());
    const auto plane = sizes.end() - 3;
    for (int64_t axis = 0; axis < 3; ++axis) {
      const auto [taps, stride, padding, dilation] = slides.along(axis);
      TORCH_CHECK(std::max({taps, stride, padding, dilation}) <= INT32_MAX, "integer out of range");
      plane[axis] =
          at::native::pooling_output_shape(plane[axis], taps, padding, stride, dilation, ceil_mode);
    }
    const auto [z, y, x] = std::array{slides.along(0), slides.along(1), slides.along(2)};
    at::native::pool3d_shape_check(
        self, self.size(-4), z.taps, y.taps, x.taps, z.stride, y.stride, x.stride, z.padding,
        y.padding, x.padding, z.dilation, y.dilation, x.dilation, self.size(-3), self.size(-2),
        self.size(-1), plane[0], plane[1], plane[2], "max_pool3d_with_indices_out_cpu_template()");
    return sizes;
  }
  static at::TensorOptions options_of(const at::Tensor& self) {
    return self.options().memory_format(self.dim() == 5 ? self.suggest_memory_format()
                                                        : at::MemoryFormat::Contiguous);
  }

  void meta(const at::Tensor& self, IntArrayRef size, IntArrayRef stride, IntArrayRef padding,
            IntArrayRef dilation, bool ceil_mode) {
    const at::DimVector sizes = result_sizes(self, {size, stride, padding, dilation}, ceil_mode);
    set_output_raw_strided(0, sizes, {}, options_of(self));
    set_output_raw_strided(1, sizes, {}, options_of(self).dtype(at::kLong));
  }
  void meta(const at::Tensor& gradient, const at::Tensor& self, IntArrayRef size,
            IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation, bool ceil_mode,
            const at::Tensor&) {
    const at::DimVector sizes = result_sizes(self, {size, stride, padding, dilation}, ceil_mode);
    TORCH_CHECK(gradient.sizes() == sizes, "The gradient of max_pool3d has sizes ",
                gradient.sizes(), ", but its result ", IntArrayRef(sizes));
    set_output_raw_strided(0, self.sizes(), {}, options_of(self));
  }
};

template <class Meta, int64_t kRank>
void max_pool(Outputs& outputs, const at::Tensor& self, IntArrayRef size, IntArrayRef stride,
              IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {
  Inferred<Meta>(outputs).meta(self, size, stride, padding, dilation, ceil_mode);
  check_dtype("max_pool", Dtypes::NoBool, self.scalar_type());
  pool_maxima(outputs[0], outputs[1], self, sliding_axes({size, stride, padding, dilation}, kRank));
}

// How many windows can hold one element; 0 if the gradient should not be gathered from them.
int64_t windows_to_gather(const at::Tensor& out, const Slides& slides, int64_t rank) {
  constexpr int64_t kFew = 9;
  int64_t windows = engine::prefers_gathers() && out.is_floating_point() ? 1 : 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto [taps, stride, padding, dilation] = slides.along(axis);
    windows *= dilation == 1 && out.size(axis - rank) + padding <= INT32_MAX
                   ? std::min(kFew + 1, ceil_div(taps, stride))
                   : 0;
  }
  return windows <= kFew && out.numel() > 0 ? windows : 0;
}

// Each element adds up the windows that chose it, in their order.
void gather_from_windows(const at::Tensor& out, const at::Tensor& gradient,
                         const at::Tensor& places, const Slides& slides, int64_t rank,
                         int64_t windows) {
  Work work(out);
  const int64_t planes = out.dim() - rank;
  at::DimVector place_strides = c10::contiguous_strides(out.sizes());
  std::fill_n(place_strides.begin(), planes, 0);
  const Value own_place = work.index(place_strides);
  c10::SmallVector<Value, 3> last;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Slide slide = slides.along(axis);
    const Value along = cast(work.coordinate(planes + axis), DType::Int32);
    last.push_back(cast((along + slide.padding) / slide.stride, DType::Int64));
  }
  Value sum = widen(work.number(0, out.scalar_type()));
  for (int64_t window = windows - 1; window >= 0; --window) {
    c10::SmallVector<Value, 3> at(last);
    std::optional<Value> exists;
    for (int64_t axis = rank - 1, rest = window; axis >= 0; --axis) {
      const int64_t count = ceil_div(slides.along(axis).taps, slides.along(axis).stride);
      at[axis] = last[axis] - static_cast<double>(rest % count);
      const Value is_within = cast(at[axis], DType::UInt64) < gradient.size(planes + axis);
      exists = exists ? *exists & is_within : is_within;
      rest /= count;
    }
    const auto read = [&](const at::Tensor& tensor) {
      at::DimVector strides(tensor.strides());
      Value displacement = work.integer(0);
      int64_t span = 0;
      for (int64_t axis = 0; axis < rank; ++axis) {
        const int64_t stride = std::exchange(strides[planes + axis], 0);
        displacement = displacement + at[axis] * work.integer(stride);
        span += (tensor.size(planes + axis) - 1) * stride;
      }
      return with_bits_of(tensor,
                          work.gather(view_as(tensor, out.sizes(), strides), displacement, span));
    };
    const Value is_chosen = read(places) == own_place;
    sum = where(exists ? *exists & is_chosen : is_chosen, sum + widen(read(gradient)), sum);
  }
  work.submit(out, sum);
}

template <class Meta, int64_t kRank>
void max_pool_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                       IntArrayRef size, IntArrayRef stride, IntArrayRef padding,
                       IntArrayRef dilation, bool ceil_mode, const at::Tensor& places) {
  Inferred<Meta>(outputs).meta(gradient, self, size, stride, padding, dilation, ceil_mode, places);
  const Slides slides{size, stride, padding, dilation};
  const int64_t windows = windows_to_gather(outputs[0], slides, kRank);
  if (windows > 0 && places.scalar_type() == at::kLong && places.sizes() == gradient.sizes() &&
      gradient.dtype() == self.dtype()) {
    gather_from_windows(outputs[0], gradient, places, slides, kRank, windows);
  } else {
    put_at_places(outputs[0], gradient, places, kRank, /*accumulates=*/true);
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

template <class Meta, int64_t kRank>
void avg_pool(Outputs& outputs, const at::Tensor& self, IntArrayRef size, IntArrayRef stride,
              IntArrayRef padding, bool ceil_mode, bool counts_padding,
              std::optional<int64_t> divisor) {
  Inferred<Meta>(outputs).meta(self, size, stride, padding, ceil_mode, counts_padding, divisor);
  check_dtype("avg_pool", self.scalar_type() == at::kLong ? Dtypes::Integers : Dtypes::Floating,
              self.scalar_type());
  sliding_boxes(self, outputs[0], kRank, {size, stride, padding}, counts_padding, divisor)
      .average(outputs[0], self);
}

template <class Meta, int64_t kRank>
void avg_pool_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                       IntArrayRef size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                       bool counts_padding, std::optional<int64_t> divisor) {
  Inferred<Meta>(outputs).meta(gradient, self, size, stride, padding, ceil_mode, counts_padding,
                               divisor);
  sliding_boxes(self, gradient, kRank, {size, stride, padding}, counts_padding, divisor)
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

// Of a volume, CPU's result is contiguous.
const at::Tensor& prepare_adaptive(Outputs& outputs, const at::Tensor& self, IntArrayRef sizes,
                                   int64_t rank) {
  return rank == 2 ? prepare_like(outputs, self, sizes)
                   : outputs.prepare(0, sizes, {}, self.options());
}

template <int64_t kRank>
void adaptive_avg_pool(Outputs& outputs, const at::Tensor& self, IntArrayRef result_sizes) {
  TORCH_CHECK(result_sizes.size() == kRank, "adaptive_avg_pool", kRank, "d: output_size must be ",
              kRank);
  TORCH_CHECK(self.dim() == kRank + 1 || self.dim() == kRank + 2, "adaptive_avg_pool", kRank,
              "d(): Expected ", kRank + 1, "D or ", kRank + 2, "D tensor, but got ", self.sizes());
  for (int64_t dim = kRank == 2 ? self.dim() - 2 : 1; dim < self.dim(); ++dim) {
    TORCH_CHECK(
        self.size(dim) > 0, "adaptive_avg_pool", kRank,
        "d(): Expected input to have non-zero size for non-batch dimensions, but input has sizes ",
        self.sizes(), " with dimension ", dim, " being empty");
  }
  check_dtype("adaptive_avg_pool", Dtypes::Floating, self.scalar_type());
  at::DimVector sizes(self.sizes());
  std::ranges::copy(result_sizes, sizes.end() - kRank);
  if (const at::Tensor& out = prepare_adaptive(outputs, self, sizes, kRank); out.numel() > 0) {
    adaptive_boxes(self, out, kRank).average(out, self);
  }
}

template <int64_t kRank>
void adaptive_avg_pool_backward(Outputs& outputs, const at::Tensor& gradient,
                                const at::Tensor& self) {
  const auto planes_of = [](const at::Tensor& x) { return x.sizes().slice(0, x.dim() - kRank); };
  TORCH_CHECK((self.dim() == kRank + 1 || self.dim() == kRank + 2) &&
                  gradient.dim() == self.dim() && planes_of(gradient) == planes_of(self),
              "The gradient of adaptive_avg_pool", kRank, "d has sizes ", gradient.sizes(),
              ", but its input ", self.sizes());
  const at::Tensor& out = prepare_adaptive(outputs, self, self.sizes(), kRank);
  gradient.numel() == 0 ? void(out.zero_())
                        : adaptive_boxes(self, gradient, kRank).spread(out, gradient);
}

template <class Meta, int64_t kRank>
void adaptive_max_pool(Outputs& outputs, const at::Tensor& self, IntArrayRef result_sizes) {
  Inferred<Meta>(outputs).meta(self, result_sizes);
  check_dtype("adaptive_max_pool", Dtypes::Floating, self.scalar_type());
  if (outputs[0].numel() > 0) {
    pool_maxima(outputs[0], outputs[1], self, adaptive_axes(self, outputs[0], kRank));
  }
}

template <class Meta, int64_t kRank>
void adaptive_max_pool_backward(Outputs& outputs, const at::Tensor& gradient,
                                const at::Tensor& self, const at::Tensor& places) {
  Inferred<Meta>(outputs).meta(gradient, self, places);
  put_at_places(outputs[0], gradient, places, kRank, /*accumulates=*/true);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  const auto both_ways = [&](const std::string& name, auto forward, auto backward) {
    define(library, {name, "", name + ".out"}, boxed(forward));
    define(library, backward_of(name), boxed(backward));
  };
  both_ways("max_pool2d_with_indices", max_pool<structured_max_pool2d_with_indices, 2>,
            max_pool_backward<structured_max_pool2d_with_indices_backward, 2>);
  both_ways("max_pool3d_with_indices", max_pool<MaxPool3dMeta, 3>,
            max_pool_backward<MaxPool3dMeta, 3>);
  both_ways("avg_pool2d", avg_pool<structured_avg_pool2d, 2>,
            avg_pool_backward<structured_avg_pool2d_backward, 2>);
  both_ways("avg_pool3d", avg_pool<structured_avg_pool3d, 3>,
            avg_pool_backward<structured_avg_pool3d_backward, 3>);
  both_ways("adaptive_max_pool2d", adaptive_max_pool<structured_adaptive_max_pool2d, 2>,
            adaptive_max_pool_backward<structured_adaptive_max_pool2d_backward, 2>);
  both_ways("adaptive_max_pool3d", adaptive_max_pool<structured_adaptive_max_pool3d, 3>,
            adaptive_max_pool_backward<structured_adaptive_max_pool3d_backward, 3>);
  define(library, {"_adaptive_avg_pool2d", "", "adaptive_avg_pool2d.out"},
         boxed(adaptive_avg_pool<2>));
  define(library, {"_adaptive_avg_pool3d", "", "adaptive_avg_pool3d.out"},
         boxed(adaptive_avg_pool<3>));
  define(library, {"_adaptive_avg_pool2d_backward"}, boxed(adaptive_avg_pool_backward<2>));
  define(library, {"_adaptive_avg_pool3d_backward", "", "adaptive_avg_pool3d_backward.grad_input"},
         boxed(adaptive_avg_pool_backward<3>));
}

}  // namespace
}  // namespace ext::aten
