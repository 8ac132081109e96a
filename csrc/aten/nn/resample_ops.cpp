// Resampling, in each mode of interpolate.
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/native/UpSample.h>
#include <ATen/ops/_upsample_bicubic2d_aa_backward_meta.h>
#include <ATen/ops/_upsample_bicubic2d_aa_meta.h>
#include <ATen/ops/_upsample_bilinear2d_aa_backward_meta.h>
#include <ATen/ops/_upsample_bilinear2d_aa_meta.h>
#include <ATen/ops/_upsample_nearest_exact1d_backward_meta.h>
#include <ATen/ops/_upsample_nearest_exact1d_meta.h>
#include <ATen/ops/_upsample_nearest_exact2d_backward_meta.h>
#include <ATen/ops/_upsample_nearest_exact2d_meta.h>
#include <ATen/ops/_upsample_nearest_exact3d_backward_meta.h>
#include <ATen/ops/_upsample_nearest_exact3d_meta.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/upsample_bicubic2d_backward_meta.h>
#include <ATen/ops/upsample_bicubic2d_meta.h>
#include <ATen/ops/upsample_bilinear2d_backward_meta.h>
#include <ATen/ops/upsample_bilinear2d_meta.h>
#include <ATen/ops/upsample_linear1d_backward_meta.h>
#include <ATen/ops/upsample_linear1d_meta.h>
#include <ATen/ops/upsample_nearest1d_backward_meta.h>
#include <ATen/ops/upsample_nearest1d_meta.h>
#include <ATen/ops/upsample_nearest2d_backward_meta.h>
#include <ATen/ops/upsample_nearest2d_meta.h>
#include <ATen/ops/upsample_nearest3d_backward_meta.h>
#include <ATen/ops/upsample_nearest3d_meta.h>
#include <ATen/ops/upsample_trilinear3d_backward_meta.h>
#include <ATen/ops/upsample_trilinear3d_meta.h>

#if __has_include(<ATen/ops/_upsample_lanczos2d_aa_meta.h>)
#include <ATen/ops/_upsample_lanczos2d_aa_backward_meta.h>
#include <ATen/ops/_upsample_lanczos2d_aa_meta.h>
#define EXT_HAS_LANCZOS
#endif

#include <numbers>

#include "aten/nn/cubic.h"
#include "aten/nn/sliding.h"
#include "aten/support/boxed.h"
#include "aten/support/results.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

using namespace at::meta;
using at::IntArrayRef;
using enum Sliding::Result;
using Scale = std::optional<double>;

void check_pixels(const at::Tensor& image) {
  const at::ScalarType type = image.scalar_type();
  const bool is_unsigned = type == at::kByte || at::isBarebonesUnsignedType(type);
  check_dtype("upsample", is_unsigned ? Dtypes::Integers : Dtypes::Floating, type);
}

// CPU has two loops, which can pick different neighbours. This is the one that gradients take too.
bool cpu_goes_by_pixels(const at::Tensor& input, const at::Tensor& result) {
  if (input.dim() == 4 && result.size(2) + result.size(3) <= 128) {
    return true;
  }
  return input.dim() > 3 && input.size(1) > 3 &&
         input.is_contiguous(input.dim() == 4 ? at::MemoryFormat::ChannelsLast
                                              : at::MemoryFormat::ChannelsLast3d);
}

// By pixels, places are computed in float, and a size that stays or doubles overrules the scale.
// The exact mode goes by the pixels' centres.
Axes nearest_axes(const at::Tensor& input, const at::Tensor& result, c10::ArrayRef<Scale> scales,
                  bool by_pixels, bool is_exact) {
  const at::ScalarType type = by_pixels ? at::kFloat : real_type_for(input);
  return axes_of(
      input, result, std::ssize(scales), [&](int64_t axis, int64_t length, int64_t results) {
        using at::native::compute_scales_value;
        const bool is_overruled =
            by_pixels && !is_exact && (results == length || results == 2 * length);
        const Scale given = is_overruled ? Scale() : scales[axis];
        const double scale = type == at::kDouble
                                 ? compute_scales_value<double>(given, length, results)
                                 : compute_scales_value<float>(given, length, results);
        return bounded_axis(1, results, input, [&](Value window) {
          const Value steps = cast(window, to_dtype(type));
          const Value place =
              !is_exact ? steps * scale
              : by_pixels
                  ? (steps + 0.5) * scale
                  : mul_add(constant(steps, scale), steps + 0.5, constant(steps, -0.5)) + 0.5;
          const Value first = cast(cast(place, DType::Float32), DType::Int64);
          return std::pair(first, first + 1);
        });
      });
}

template <class Meta, class BackwardMeta, bool kIsExact, class... Scales>
void define_nearest(torch::Library& library, const std::string& name) {
  define(library, {name, "", name + ".out"},
         boxed(+[](Outputs& outputs, const at::Tensor& self, IntArrayRef sizes, Scales... scales) {
           Inferred<Meta>(outputs).meta(self, sizes, scales...);
           check_pixels(self);
           slide(Sum, outputs[0], self,
                 nearest_axes(self, outputs[0], {scales...}, cpu_goes_by_pixels(self, outputs[0]),
                              kIsExact),
                 outcome_type_for(self));
         }));
  define(library, backward_of(name),
         boxed(+[](Outputs& outputs, const at::Tensor& gradient, IntArrayRef sizes,
                   IntArrayRef input_sizes, Scales... scales) {
           Inferred<BackwardMeta>(outputs).meta(gradient, sizes, input_sizes, scales...);
           check_dtype("upsample_backward", Dtypes::Floating, gradient.scalar_type());
           slide(Spread, outputs[0], gradient,
                 nearest_axes(outputs[0], gradient, {scales...}, /*by_pixels=*/true, kIsExact),
                 outcome_type_for(gradient));
         }));
}

// The weights of antialiasing, by the distance in pixels. Each is 0 from its radius on.
struct Triangle {
  static constexpr double kRadius = 1;
  static Value at(Value distance) { return 1 - distance; }
};

struct SoftCubic {
  static constexpr double kRadius = 2;
  static Value at(Value distance) {
    return where(distance < 1, near_cubic(distance, -0.5), far_cubic(distance, -0.5));
  }
};

struct Lanczos {
  static constexpr double kRadius = 3;
  static Value at(Value distance) {
    const Value angle = distance * std::numbers::pi;
    const Value third = angle / kRadius;
    return where(distance == 0, 1, sin(angle) / angle * (sin(third) / third));
  }
};

// Interpolation along each axis of a plane in turn.
struct Resampler {
  const at::Tensor& image;
  bool align_corners;
  std::vector<Scale> scales;

  at::ScalarType type() const {
    return image.is_floating_point() ? real_type_for(image) : at::kDouble;
  }

  double step(int64_t axis, int64_t length, int64_t results) const {
    using at::native::area_pixel_compute_scale;
    return type() == at::kDouble
               ? area_pixel_compute_scale<double>(length, results, align_corners, scales.at(axis))
               : area_pixel_compute_scale<float>(length, results, align_corners, scales.at(axis));
  }

  Axis neighbours(int64_t axis, int64_t length, int64_t results) const {
    const double scale = results == length ? 1 : step(axis, length, results);
    const DType dtype = to_dtype(type());
    const auto place_of = [&](Value window) {
      const Value steps = cast(window, dtype);
      const Value exact =
          align_corners
              ? steps * scale
              : maximum(mul_add(constant(steps, scale), steps + 0.5, constant(steps, -0.5)),
                        constant(steps, 0));
      return std::pair(exact, minimum(cast(exact, DType::Int64), constant(window, length - 1)));
    };
    const auto bounds_of = [&](Value window) {
      const Value below = place_of(window).second;
      return std::pair(below, below + 2);
    };
    // Where the size stays, a neighbour's weight of 0 would still spread its NaN.
    Axis windows = results == length ? Axis{{.taps = 2, .dilation = 0}}
                                     : bounded_axis(2, results, image, bounds_of);
    weigh(windows, results, image.options().dtype(type()), [&](Value window, Value tap) {
      const auto [exact, below] = place_of(window);
      const Value zero = constant(exact, 0);
      Value fraction = minimum(maximum(exact - cast(below, dtype), zero), constant(exact, 1));
      if (!image.is_floating_point()) {
        // CPU merges the two taps at the edge before it rounds their weights.
        fraction = where(below == length - 1, zero, fraction);
      }
      return where(tap == 0, 1 - fraction, fraction);
    });
    return windows;
  }

  Axis cubic(int64_t axis, int64_t length, int64_t results) const {
    const double scale = step(axis, length, results);
    const DType dtype = to_dtype(type());
    const auto place_of = [&](Value window) {
      const Value steps = cast(window, dtype);
      const Value exact = align_corners
                              ? steps * scale
                              : mul_add(constant(steps, scale), steps + 0.5, constant(steps, -0.5));
      const Value below = cast(apply(Op::Floor, {cast(exact, DType::Float32)}), DType::Int64);
      return std::pair(exact, minimum(below, constant(window, length - 1)));
    };
    Axis windows = bounded_axis(4, results, image, [&](Value window) {
      const Value below = place_of(window).second;
      return std::pair(below - 1, below + 3);
    });
    weigh(windows, results, image.options().dtype(type()), [&](Value window, Value tap) {
      const auto [exact, below] = place_of(window);
      const Value fraction =
          minimum(maximum(exact - cast(below, dtype), constant(exact, 0)), constant(exact, 1));
      // CPU merges the taps at an edge before it rounds their weights for integers.
      const auto pixel_of = [&](Value other) {
        return image.is_floating_point() ? other
                                         : minimum(maximum(below + other - 1, constant(tap, 0)),
                                                   constant(tap, length - 1));
      };
      Value weight = constant(exact, 0);
      for (int other = 0; other < 4; ++other) {
        weight = weight + where(pixel_of(constant(tap, other)) == pixel_of(tap),
                                cubic_weight(other, fraction), 0);
      }
      return where((tap > 0) & (pixel_of(tap - 1) == pixel_of(tap)), 0, weight);
    });
    return windows;
  }

  // With antialiasing, the weights widen as the image shrinks.
  template <class Weights>
  Axis smoothed(int64_t axis, int64_t length, int64_t results) const {
    const double scale = step(axis, length, results);
    const double stretch = std::max(scale, 1.0);
    const double reach = Weights::kRadius * stretch;
    const DType dtype = to_dtype(type());
    const auto taps = static_cast<int64_t>(std::min<double>(2 * std::ceil(reach) + 1, length));
    const auto centre_of = [&](Value window) { return (cast(window, dtype) + 0.5) * scale; };
    const auto bounds_of = [&](Value window) {
      const Value centre = centre_of(window);
      const Value first = maximum(cast(centre - reach + 0.5, DType::Int64), constant(window, 0));
      const Value end = minimum(cast(centre + reach + 0.5, DType::Int64), constant(window, length));
      return std::pair(first, minimum(maximum(end, first), first + taps));
    };
    Axis windows = bounded_axis(taps, results, image, bounds_of);
    weigh(windows, results, image.options().dtype(type()), [&](Value window, Value tap) {
      const auto [first, end] = bounds_of(window);
      const Value distance =
          abs((cast(first + tap, dtype) - centre_of(window) + 0.5) * (1 / stretch));
      return where((first + tap < end) & (distance < Weights::kRadius), Weights::at(distance), 0);
    });
    const at::Tensor totals = windows.weights.sum(1, /*keepdim=*/true);
    windows.weights = windows.weights / totals.where(totals != 0, 1);
    return windows;
  }
};

using Filter = Axis (Resampler::*)(int64_t, int64_t, int64_t) const;

Axes filtered_axes(const Resampler& resampler, Filter filter, const at::Tensor& result) {
  return axes_of(resampler.image, result, std::ssize(resampler.scales),
                 std::bind_front(filter, resampler));
}

// CPU resamples bytes with int16 weights, scaled by the largest power of two, up to 2^22, that
// fits.
void resample_bytes(const at::Tensor& out, const at::Tensor& image, Axes axes, int64_t axis) {
  at::Tensor& weights = axes[axis].weights;
  const at::Tensor exponents = at::arange(1, 23, weights.options());
  const at::Tensor bits = (weights.max() * exponents.exp2() + 0.5 < 0x1p15).sum();
  weights = (weights * bits.to(at::kDouble).exp2() + weights.sign() * 0.5).to(at::kInt);
  axes[1 - axis] = {};
  slide(Sum, out, image, axes, at::kInt, [&](Work& work, Value sum) {
    const Value shift = work.read(bits, at::kInt);
    const Value half = (1 << shift) >> 1;
    return minimum(maximum(sum + half, constant(sum, 0)) >> shift, constant(sum, 255));
  });
}

// To the nearest of an unsigned type's values that a double holds.
Value rounded_into(Value sum, const at::Tensor& out) {
  const double limit = std::ldexp(1, 8 * static_cast<int>(out.itemsize()));
  return minimum(apply(Op::Floor, {maximum(sum + 0.5, constant(sum, 0))}),
                 constant(sum, std::floor(std::nextafter(limit, 0))));
}

// CPU leaves an axis alone if its size stays. It resamples bytes across, rounds, and goes down.
void resample_changed_axes(const at::Tensor& out, const Resampler& resampler, Filter filter) {
  const at::Tensor& image = resampler.image;
  const bool is_bytes = out.scalar_type() == at::kByte;
  const Axes axes = axes_of(image, out, 2, [&](int64_t axis, int64_t length, int64_t results) {
    if (length == results) {
      return Axis();
    }
    TORCH_CHECK_NOT_IMPLEMENTED(!at::isReducedFloatingType(out.scalar_type()),
                                "\"antialiasing\" not implemented for '", out.scalar_type(), "'");
    return (resampler.*filter)(axis, length, results);
  });
  if (image.sizes() == out.sizes()) {
    out.copy_(image);
  } else if (is_bytes && axes[0].bounds.defined() && axes[1].bounds.defined()) {
    const at::Tensor narrowed = create_result(
        {image.size(0), image.size(1), image.size(2), out.size(3)}, {}, at::kByte, out.device());
    narrowed.unsafeGetTensorImpl()->empty_tensor_restride(image.suggest_memory_format());
    resample_bytes(narrowed, image, axes, 1);
    resample_bytes(out, narrowed, axes, 0);
  } else if (is_bytes) {
    resample_bytes(out, image, axes, axes[0].bounds.defined() ? 0 : 1);
  } else {
    slide(Sum, out, image, axes, resampler.type(),
          [&](Work&, Value sum) { return out.is_floating_point() ? sum : rounded_into(sum, out); });
  }
}

template <class Meta, Filter kFilter, class... Scales>
void resample(Outputs& outputs, const at::Tensor& self, IntArrayRef sizes, bool align_corners,
              Scales... scales) {
  Inferred<Meta>(outputs).meta(self, sizes, align_corners, scales...);
  sizeof...(Scales) == 2 ? check_pixels(self)
                         : check_dtype("upsample", Dtypes::Floating, self.scalar_type());
  const Resampler method{self, align_corners, {scales...}};
  if (self.is_floating_point() &&
      (kFilter == &Resampler::neighbours || kFilter == &Resampler::cubic)) {
    slide(Sum, outputs[0], self, filtered_axes(method, kFilter, outputs[0]), method.type());
  } else {
    resample_changed_axes(outputs[0], method, kFilter);
  }
}

template <class Meta, Filter kFilter, class... Scales>
void resample_backward(Outputs& outputs, const at::Tensor& gradient, IntArrayRef sizes,
                       IntArrayRef input_sizes, bool align_corners, Scales... scales) {
  Inferred<Meta>(outputs).meta(gradient, sizes, input_sizes, align_corners, scales...);
  check_dtype("upsample_backward", Dtypes::Floating, gradient.scalar_type());
  const Resampler method{outputs[0], align_corners, {scales...}};
  slide(Spread, outputs[0], gradient, filtered_axes(method, kFilter, gradient), method.type());
}

template <class Meta, class BackwardMeta, Filter kFilter, class... Scales>
void define_filtered(torch::Library& library, const std::string& name) {
  void (*forward)(Outputs&, const at::Tensor&, IntArrayRef, bool, Scales...) =
      resample<Meta, kFilter>;
  void (*backward)(Outputs&, const at::Tensor&, IntArrayRef, IntArrayRef, bool, Scales...) =
      resample_backward<BackwardMeta, kFilter>;
  define(library, {name, "", name + ".out"}, boxed(forward));
  define(library, backward_of(name), boxed(backward));
}

// After the operator's name come the way's own option, and a Scale for each axis.
#define EXT_RESAMPLING(way, name, ...) \
  define_##way<structured_##name, structured_##name##_backward, __VA_ARGS__>(library, #name)

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  EXT_RESAMPLING(nearest, upsample_nearest1d, false, Scale);
  EXT_RESAMPLING(nearest, upsample_nearest2d, false, Scale, Scale);
  EXT_RESAMPLING(nearest, upsample_nearest3d, false, Scale, Scale, Scale);
  EXT_RESAMPLING(nearest, _upsample_nearest_exact1d, true, Scale);
  EXT_RESAMPLING(nearest, _upsample_nearest_exact2d, true, Scale, Scale);
  EXT_RESAMPLING(nearest, _upsample_nearest_exact3d, true, Scale, Scale, Scale);
  EXT_RESAMPLING(filtered, upsample_linear1d, &Resampler::neighbours, Scale);
  EXT_RESAMPLING(filtered, upsample_bilinear2d, &Resampler::neighbours, Scale, Scale);
  EXT_RESAMPLING(filtered, upsample_trilinear3d, &Resampler::neighbours, Scale, Scale, Scale);
  EXT_RESAMPLING(filtered, upsample_bicubic2d, &Resampler::cubic, Scale, Scale);
  EXT_RESAMPLING(filtered, _upsample_bilinear2d_aa, &Resampler::smoothed<Triangle>, Scale, Scale);
  EXT_RESAMPLING(filtered, _upsample_bicubic2d_aa, &Resampler::smoothed<SoftCubic>, Scale, Scale);
#ifdef EXT_HAS_LANCZOS
  EXT_RESAMPLING(filtered, _upsample_lanczos2d_aa, &Resampler::smoothed<Lanczos>, Scale, Scale);
#endif
}

}  // namespace
}  // namespace ext::aten
