// Nearest and bilinear resampling, each as a table of taps.
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/native/UpSample.h>
#include <ATen/ops/_upsample_bilinear2d_aa_backward_meta.h>
#include <ATen/ops/_upsample_bilinear2d_aa_meta.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/upsample_bilinear2d_backward_meta.h>
#include <ATen/ops/upsample_bilinear2d_meta.h>
#include <ATen/ops/upsample_nearest1d_backward_meta.h>
#include <ATen/ops/upsample_nearest1d_meta.h>
#include <ATen/ops/upsample_nearest2d_backward_meta.h>
#include <ATen/ops/upsample_nearest2d_meta.h>
#include <ATen/ops/upsample_nearest3d_backward_meta.h>
#include <ATen/ops/upsample_nearest3d_meta.h>

#include "aten/nn/taps.h"
#include "aten/support/boxed.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

using namespace at::meta;
using at::IntArrayRef;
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
Taps nearest_taps(const at::Tensor& input, const at::Tensor& result, c10::ArrayRef<Scale> scales,
                  bool by_pixels) {
  const at::ScalarType type = by_pixels ? at::kFloat : real_type_for(input);
  return Taps(axes_of(
      input, result, std::ssize(scales), [&](int64_t axis, int64_t length, int64_t results) {
        using at::native::compute_scales_value;
        const bool is_overruled = by_pixels && (results == length || results == 2 * length);
        const Scale given = is_overruled ? Scale() : scales[axis];
        const double scale = type == at::kDouble
                                 ? compute_scales_value<double>(given, length, results)
                                 : compute_scales_value<float>(given, length, results);
        const at::Tensor places = count_to(results, input).unsqueeze(0).to(type) * scale;
        return Axis{length, places.to(at::kFloat).to(at::kLong).clamp_max_(length - 1)};
      }));
}

template <class Meta, class BackwardMeta, class... Scales>
void define_nearest(torch::Library& library, const std::string& name) {
  define(library, {name, "", name + ".out"},
         boxed(+[](Outputs& outputs, const at::Tensor& self, IntArrayRef sizes, Scales... scales) {
           Inferred<Meta>(outputs).meta(self, sizes, scales...);
           check_pixels(self);
           nearest_taps(self, outputs[0], {scales...}, cpu_goes_by_pixels(self, outputs[0]))
               .sum(outputs[0], self);
         }));
  define(library, backward_of(name),
         boxed(+[](Outputs& outputs, const at::Tensor& gradient, IntArrayRef sizes,
                   IntArrayRef input_sizes, Scales... scales) {
           Inferred<BackwardMeta>(outputs).meta(gradient, sizes, input_sizes, scales...);
           check_dtype("upsample_backward", Dtypes::Floating, gradient.scalar_type());
           nearest_taps(outputs[0], gradient, {scales...}, /*by_pixels=*/true)
               .spread(outputs[0], gradient);
         }));
}

// Linear interpolation of an image's rows (axis 0) and columns (axis 1).
struct Bilinear {
  const at::Tensor& image;
  bool align_corners;
  std::array<Scale, 2> scales;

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
    const at::Tensor steps = count_to(results, image).to(type());
    const at::Tensor exact = align_corners
                                 ? steps * scale
                                 : steps.new_full({}, -0.5).add(steps + 0.5, scale).clamp_min_(0);
    const at::Tensor below = exact.to(at::kLong).clamp_max_(length - 1);
    const at::Tensor fraction = (exact - below).clamp_(0, 1);
    if (!image.is_floating_point()) {
      // CPU merges the two taps at the edge before it rounds their weights.
      fraction.masked_fill_(below == length - 1, 0);
    }
    // Where the size stays, a neighbour's weight of 0 would still spread its NaN.
    const at::Tensor above = results == length ? below : (below + 1).clamp_max_(length - 1);
    return {length, at::stack({below, above}), at::stack({1 - fraction, fraction})};
  }

  // With antialiasing, the triangle of weights widens as the image shrinks.
  Axis triangle(int64_t axis, int64_t length, int64_t results) const {
    const double scale = step(axis, length, results);
    const double reach = std::max(scale, 1.0);
    const at::Tensor centres = (count_to(results, image).to(type()) + 0.5) * scale;
    const at::Tensor first = (centres - reach + 0.5).to(at::kLong).clamp_min_(0);
    const at::Tensor end = (centres + reach + 0.5).to(at::kLong).clamp_max_(length);
    const auto taps = static_cast<int64_t>(std::min<double>(2 * std::ceil(reach) + 1, length));
    const at::Tensor places = first + count_to(taps, image).unsqueeze(1);
    const at::Tensor is_beyond = places >= end;
    const at::Tensor distances = ((places - centres + 0.5) * (1 / reach)).abs();
    const at::Tensor weights = (1 - distances).clamp_min_(0).masked_fill_(is_beyond, 0);
    const at::Tensor totals = weights.sum(0);
    return {length, places.masked_fill(is_beyond, -1), weights / totals.where(totals != 0, 1)};
  }
};

using Filter = Axis (Bilinear::*)(int64_t, int64_t, int64_t) const;

Taps taps_of(const Bilinear& bilinear, Filter filter, const at::Tensor& result) {
  return Taps(axes_of(bilinear.image, result, 2, std::bind_front(filter, bilinear)));
}

// CPU resamples bytes with int16 weights, scaled by the largest power of two, up to 2^22, that
// fits.
at::Tensor in_fixed_point(const at::Tensor& weights) {
  const at::Tensor units = (count_to(22, weights) + 1).to(at::kDouble).exp2();
  const at::Tensor unit = units.where(weights.max() * units + 0.5 < 0x1p15, 1).max();
  return (weights * unit + 0.5).floor() / unit;
}

// To the nearest of an unsigned type's values that a double holds.
at::Tensor rounded_into(const at::Tensor& values, const at::Tensor& out) {
  const double limit = std::ldexp(1, 8 * static_cast<int>(out.itemsize()));
  return (values + 0.5).floor().clamp_max_(std::floor(std::nextafter(limit, 0)));
}

// Across and then down, which needs fewer taps than both at once. Bytes are rounded in between.
void in_two_passes(const at::Tensor& out, const Bilinear& bilinear, Filter filter) {
  const bool is_bytes = out.scalar_type() == at::kByte;
  at::Tensor image = bilinear.image;
  for (const int64_t dim : {3, 2}) {
    if (image.size(dim) != out.size(dim)) {
      TORCH_CHECK_NOT_IMPLEMENTED(!at::isReducedFloatingType(out.scalar_type()),
                                  "\"antialiasing\" not implemented for '", out.scalar_type(), "'");
      Axis axis = (bilinear.*filter)(dim - 2, image.size(dim), out.size(dim));
      axis.weights = is_bytes ? in_fixed_point(axis.weights) : axis.weights;
      const at::Tensor rows = image.transpose(dim, 3).to(bilinear.type());
      const at::Tensor sums =
          create_result({rows.size(0), rows.size(1), rows.size(2), out.size(dim)}, {},
                        bilinear.type(), out.device());
      Taps({axis}).sum(sums, rows);
      image = (is_bytes ? rounded_into(sums, out) : sums).transpose(dim, 3);
    }
  }
  out.copy_(image.is_floating_point() && !out.is_floating_point() ? rounded_into(image, out)
                                                                  : image);
}

template <class Meta, Filter kFilter>
void bilinear(Outputs& outputs, const at::Tensor& self, IntArrayRef sizes, bool align_corners,
              Scale down, Scale across) {
  Inferred<Meta>(outputs).meta(self, sizes, align_corners, down, across);
  check_pixels(self);
  const Bilinear method{self, align_corners, {down, across}};
  if (self.is_floating_point() && kFilter == &Bilinear::neighbours) {
    taps_of(method, kFilter, outputs[0]).sum(outputs[0], self);
  } else {
    in_two_passes(outputs[0], method, kFilter);
  }
}

template <class Meta, Filter kFilter>
void bilinear_backward(Outputs& outputs, const at::Tensor& gradient, IntArrayRef sizes,
                       IntArrayRef input_sizes, bool align_corners, Scale down, Scale across) {
  Inferred<Meta>(outputs).meta(gradient, sizes, input_sizes, align_corners, down, across);
  check_dtype("upsample_backward", Dtypes::Floating, gradient.scalar_type());
  taps_of({outputs[0], align_corners, {down, across}}, kFilter, gradient)
      .spread(outputs[0], gradient);
}

template <class Meta, class BackwardMeta, Filter kFilter>
void define_bilinear(torch::Library& library, const std::string& name) {
  define(library, {name, "", name + ".out"}, boxed(bilinear<Meta, kFilter>));
  define(library, backward_of(name), boxed(bilinear_backward<BackwardMeta, kFilter>));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_nearest<structured_upsample_nearest1d, structured_upsample_nearest1d_backward, Scale>(
      library, "upsample_nearest1d");
  define_nearest<structured_upsample_nearest2d, structured_upsample_nearest2d_backward, Scale,
                 Scale>(library, "upsample_nearest2d");
  define_nearest<structured_upsample_nearest3d, structured_upsample_nearest3d_backward, Scale,
                 Scale, Scale>(library, "upsample_nearest3d");
  define_bilinear<structured_upsample_bilinear2d, structured_upsample_bilinear2d_backward,
                  &Bilinear::neighbours>(library, "upsample_bilinear2d");
  define_bilinear<structured__upsample_bilinear2d_aa, structured__upsample_bilinear2d_aa_backward,
                  &Bilinear::triangle>(library, "_upsample_bilinear2d_aa");
}

}  // namespace
}  // namespace ext::aten
