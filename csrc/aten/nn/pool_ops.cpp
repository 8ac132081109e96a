// Windows that slide over a plane: pooling and unfolding, as views or as a table of taps.
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/avg_pool2d_backward_meta.h>
#include <ATen/ops/avg_pool2d_meta.h>
#include <ATen/ops/max_pool2d_with_indices_backward_meta.h>
#include <ATen/ops/max_pool2d_with_indices_meta.h>

#include "aten/nn/taps.h"
#include "aten/support/boxed.h"
#include "aten/support/meta.h"
#include "aten/support/results.h"
#include "aten/support/work.h"

namespace ext::aten {
namespace {

using namespace at::meta;
using at::IntArrayRef;

// One number stands for both dimensions, and no stride for the window's size.
struct Window {
  IntArrayRef size;
  IntArrayRef stride;
  IntArrayRef padding;
  IntArrayRef dilation;

  Slide along(int64_t axis) const {
    const auto pick = [&](IntArrayRef numbers) { return numbers[numbers.size() == 1 ? 0 : axis]; };
    return {pick(size), pick(stride.empty() ? size : stride), pick(padding),
            dilation.empty() ? 1 : pick(dilation)};
  }
};

// A copy with so much of the filling around each plane that it has these sizes.
at::Tensor surrounded(const at::Tensor& self, IntArrayRef plane, IntArrayRef before,
                      const at::Scalar& filling) {
  at::DimVector sizes(self.sizes());
  std::ranges::copy(plane, sizes.end() - 2);
  if (self.sizes() == IntArrayRef(sizes)) {
    return self;
  }
  at::Tensor inside = create_result(sizes, {}, self.scalar_type(), self.device());
  inside.unsafeGetTensorImpl()->empty_tensor_restride(self.suggest_memory_format());
  at::Tensor whole = inside;
  for (const int64_t dim : {-2, -1}) {
    const int64_t end = before[dim + 2] + self.size(dim);
    inside.slice(dim, 0, before[dim + 2]).fill_(filling);
    inside.slice(dim, end).fill_(filling);
    inside = inside.slice(dim, before[dim + 2], end);
  }
  inside.copy_(self);
  return whole;
}

// So that every tap of every result lies inside.
at::Tensor padded_for(const at::Tensor& out, const at::Tensor& self, Slide down, Slide across,
                      const at::Scalar& filling) {
  const auto extent = [&](const Slide& slide, int64_t dim) {
    return std::max(slide.padding + self.size(dim),
                    (out.size(dim) - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1);
  };
  return surrounded(self, {extent(down, -2), extent(across, -1)}, {down.padding, across.padding},
                    filling);
}

// Combines each window down and then across, which reads fewer taps than both at once. The results
// keep the image's memory order.
at::Tensor fold_windows(Reducer reducer, at::Tensor image, const at::Tensor& out, Slide down,
                        Slide across, at::ScalarType type) {
  for (const auto& [slide, dim] :
       {std::pair(down, image.dim() - 2), std::pair(across, image.dim() - 1)}) {
    at::DimVector sizes(image.sizes());
    at::DimVector strides(image.strides());
    sizes[dim] = out.size(dim);
    strides[dim] *= slide.stride;
    at::Tensor folded = create_result(sizes, {}, type, image.device());
    folded.unsafeGetTensorImpl()->empty_tensor_restride(out.suggest_memory_format());
    // The taps are a new, outermost dimension.
    at::DimVector order(folded.strides());
    order.insert(order.begin(), folded.numel());
    sizes.insert(sizes.begin(), slide.taps);
    strides.insert(strides.begin(), slide.dilation * image.stride(dim));
    Work work(image, sizes, order);
    const Value tap =
        cast(with_bits_of(image, work.load(view_as(image, sizes, strides))), to_dtype(type));
    work.submit(folded, work.reduce(reducer, tap, DimMask(1)));
    image = std::move(folded);
  }
  return image;
}

// A few taps are strided views, which need no table. As on CPU, the first maximum or the last NaN
// wins.
void max_of_views(const at::Tensor& out, const at::Tensor& places, const at::Tensor& self,
                  Slide down, Slide across) {
  const at::Tensor padded = padded_for(out, self, down, across, -INFINITY);
  at::DimVector strides(padded.strides());
  strides.end()[-2] *= down.stride;
  strides.end()[-1] *= across.stride;
  Work work(out);
  Value best{};
  Value chosen{};
  for (int64_t tap = 0; tap < down.taps * across.taps; ++tap) {
    const int64_t row = tap / across.taps;
    const int64_t column = tap % across.taps;
    const Value x = widen(work.read(padded.as_strided(
        out.sizes(), strides,
        padded.storage_offset() + row * padded.stride(-2) + column * padded.stride(-1))));
    const Value offset = work.constant(DType::Int32, row * self.size(-1) + column);
    chosen = tap == 0 ? offset : where((x > best) | is_nan(x), offset, chosen);
    best = tap == 0 ? x : maximum(best, x);
  }
  // Where nothing beats the padding, the place is the first one inside.
  const auto corner = [&](const Slide& slide, int64_t dim) {
    return cast(work.coordinate(out.dim() + dim), DType::Int32) * slide.stride - slide.padding;
  };
  const Value top = corner(down, -2);
  const Value left = corner(across, -1);
  const Value zero = constant(top, 0);
  const Value first_inside = maximum(top, zero) * self.size(-1) + maximum(left, zero);
  const Value place = top * self.size(-1) + left + chosen;
  work.write(out, best);
  work.submit(places, padded.is_same(self) ? place : where(best == -INFINITY, first_inside, place));
}

at::Tensor taps_within(const Axis& axis, int64_t margin) {
  return ((axis.places >= -margin) & (axis.places < axis.size + margin)).sum(0);
}

at::Scalar lowest_of(const at::Tensor& tensor) {
  if (tensor.is_floating_point()) {
    return -INFINITY;
  }
  return tensor.is_signed() ? INT64_MIN >> (64 - 8 * tensor.element_size()) : 0;
}

void max_pool(Outputs& outputs, const at::Tensor& self, IntArrayRef size, IntArrayRef stride,
              IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {
  Inferred<structured_max_pool2d_with_indices>(outputs).meta(self, size, stride, padding, dilation,
                                                             ceil_mode);
  check_dtype("max_pool2d", Dtypes::NoBool, self.scalar_type());
  const Slide down = Window{size, stride, padding, dilation}.along(0);
  const Slide across = Window{size, stride, padding, dilation}.along(1);
  if (self.is_floating_point() && down.taps <= 3 && across.taps <= 3 && down.dilation == 1 &&
      across.dilation == 1 && self.numel() > 0 && self.size(-2) * self.size(-1) < INT32_MAX / 8) {
    max_of_views(outputs[0], outputs[1], self, down, across);
    return;
  }
  if (outputs[0].numel() == 0) {
    return;
  }
  outputs[0].copy_(fold_windows(Reducer::Max,
                                padded_for(outputs[0], self, down, across, lowest_of(self)),
                                outputs[0], down, across, self.scalar_type()));
  // The places are found apart, and so not at all where nothing reads them. A tap in the padding
  // repeats the nearest one inside, which changes neither maximum nor place.
  Taps(axes_of(self, outputs[0], 2, [&](int64_t axis, int64_t length, int64_t results) {
    const Slide slide = Window{size, stride, padding, dilation}.along(axis);
    const at::Tensor places = slide.axis(length, results, self).places;
    const at::Tensor first = places.remainder(slide.dilation);
    const at::Tensor last = (length - 1) - (length - 1 - places).remainder(slide.dilation);
    return Axis{length, places.clamp(first, last)};
  })).find_largest(outputs[1], self);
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
  std::vector<Axis> axes;
  at::Tensor divisors;

  void average(const at::Tensor& out, const at::Tensor& input) const {
    const at::Tensor sums = create_result(out.sizes(), {}, sum_type_of(out), out.device());
    Taps(axes).sum(sums, input);
    divide(out, sums);
  }
  static at::ScalarType sum_type_of(const at::Tensor& out) {
    return out.is_floating_point() ? real_type_for(out) : at::kLong;
  }
  void divide(const at::Tensor& out, const at::Tensor& sums) const {
    out.copy_(sums.div(divisors, out.is_floating_point()
                                     ? std::nullopt
                                     : std::optional<std::string_view>("trunc")));
  }
  void spread(const at::Tensor& out, const at::Tensor& gradient) const {
    Taps(axes).spread(out, gradient.to(real_type_for(gradient)) / divisors);
  }
};

Boxes sliding_boxes(const at::Tensor& input, const at::Tensor& result, Window window,
                    bool counts_padding, std::optional<int64_t> divisor) {
  std::vector<Axis> axes =
      axes_of(input, result, 2, [&](int64_t axis, int64_t length, int64_t results) {
        return window.along(axis).axis(length, results, input);
      });
  const auto counted = [&](int64_t axis) {
    return taps_within(axes[axis], counts_padding ? window.along(axis).padding : 0);
  };
  return {axes, divisor ? input.new_full({}, *divisor, at::TensorOptions(at::kLong))
                        : counted(0).outer(counted(1)).clamp_min_(1)};
}

void avg_pool(Outputs& outputs, const at::Tensor& self, IntArrayRef size, IntArrayRef stride,
              IntArrayRef padding, bool ceil_mode, bool counts_padding,
              std::optional<int64_t> divisor) {
  Inferred<structured_avg_pool2d>(outputs).meta(self, size, stride, padding, ceil_mode,
                                                counts_padding, divisor);
  check_dtype("avg_pool2d", self.scalar_type() == at::kLong ? Dtypes::Integers : Dtypes::Floating,
              self.scalar_type());
  if (const at::Tensor& out = outputs[0]; out.numel() > 0) {
    const Window window{size, stride, padding};
    const Slide down = window.along(0);
    const Slide across = window.along(1);
    const Boxes boxes = sliding_boxes(self, out, window, counts_padding, divisor);
    boxes.divide(out, fold_windows(Reducer::Sum, padded_for(out, self, down, across, 0), out, down,
                                   across, Boxes::sum_type_of(out)));
  }
}

void avg_pool_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                       IntArrayRef size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                       bool counts_padding, std::optional<int64_t> divisor) {
  Inferred<structured_avg_pool2d_backward>(outputs).meta(gradient, self, size, stride, padding,
                                                         ceil_mode, counts_padding, divisor);
  sliding_boxes(self, gradient, {size, stride, padding}, counts_padding, divisor)
      .spread(outputs[0], gradient);
}

Boxes adaptive_boxes(const at::Tensor& input, const at::Tensor& result) {
  std::vector<Axis> axes = axes_of(input, result, 2, [&](int64_t, int64_t length, int64_t results) {
    const at::Tensor scaled = count_to(results, input) * length;
    const at::Tensor end = (scaled + (length + results - 1)).div(results, "floor");
    const int64_t taps = length / results + (length % results == 0 ? 0 : 2);
    const at::Tensor places = scaled.div(results, "floor") + count_to(taps, input).unsqueeze(1);
    return Axis{length, places.masked_fill(places >= end, -1)};
  });
  return {axes, taps_within(axes[0], 0).outer(taps_within(axes[1], 0))};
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
    adaptive_boxes(self, out).average(out, self);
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
  gradient.numel() == 0 ? void(out.zero_()) : adaptive_boxes(self, gradient).spread(out, gradient);
}

// Returns the taps, and how many blocks they make.
std::pair<Taps, int64_t> block_taps(IntArrayRef plane, Window window, const at::Tensor& like) {
  TORCH_CHECK(plane.size() == 2 && window.size.size() == 2 && window.stride.size() == 2 &&
                  window.padding.size() == 2 && window.dilation.size() == 2,
              "The sizes, dilation, padding and stride of blocks must each be two numbers");
  std::vector<Axis> axes;
  for (const int64_t axis : {0, 1}) {
    const Slide slide = window.along(axis);
    TORCH_CHECK(
        slide.taps > 0 && slide.stride > 0 && slide.dilation > 0 && slide.padding >= 0,
        "kernel size, stride and dilation should be greater than zero, and padding not negative");
    const int64_t results = slide.results_for(plane[axis]);
    TORCH_CHECK(results > 0, "No block of size ", window.size, " fits a padded plane of size ",
                plane);
    axes.push_back(slide.axis(plane[axis], results, like));
  }
  return {Taps(axes), axes[0].places.size(1) * axes[1].places.size(1)};
}

void im2col(Outputs& outputs, const at::Tensor& self, IntArrayRef size, IntArrayRef dilation,
            IntArrayRef padding, IntArrayRef stride) {
  // With too few dimensions this throws CPU's IndexError.
  const bool has_rows = self.size(1) > 0 && self.size(2) > 0;
  TORCH_CHECK(has_rows && self.dim() <= 4 && self.size(-3) > 0 && self.size(-1) > 0,
              "Expected 3D or 4D (batch mode) tensor with possibly 0 batch size and other non-zero "
              "dimensions for input, but got: ",
              self.sizes());
  check_dtype("im2col", self.scalar_type() == at::kBool ? Dtypes::All : Dtypes::Inexact,
              self.scalar_type());
  const auto [taps, blocks] =
      block_taps(self.sizes().slice(self.dim() - 2), {size, stride, padding, dilation}, self);
  at::DimVector sizes(self.sizes().slice(0, self.dim() - 2));
  sizes.back() *= size[0] * size[1];
  sizes.push_back(blocks);
  outputs.prepare(0, sizes, {}, self.options()).copy_(taps.read(self).view(sizes));
}

void col2im(Outputs& outputs, const at::Tensor& self, IntArrayRef plane, IntArrayRef size,
            IntArrayRef dilation, IntArrayRef padding, IntArrayRef stride) {
  TORCH_CHECK(self.dim() == 2 || self.dim() == 3,
              "Expected 2D or 3D (batch mode) tensor for input, but got: ", self.sizes());
  check_dtype("col2im", self.scalar_type() == at::kBool ? Dtypes::All : Dtypes::Inexact,
              self.scalar_type());
  const auto [taps, blocks] = block_taps(plane, {size, stride, padding, dilation}, self);
  TORCH_CHECK(self.size(-2) % (size[0] * size[1]) == 0 && self.size(-1) == blocks,
              "An input of sizes ", self.sizes(), " is not ", blocks, " blocks of size ", size);
  at::DimVector sizes(self.sizes().slice(0, self.dim() - 1));
  sizes.back() /= size[0] * size[1];
  sizes.append(plane.begin(), plane.end());
  taps.spread(outputs.prepare(0, sizes, {}, self.options()), self);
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
  define(library, forward("im2col"), boxed(im2col));
  define(library, forward("col2im"), boxed(col2im));
}

}  // namespace
}  // namespace ext::aten
