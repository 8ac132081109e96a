// Fractional max pooling. Each plane has windows of its own, so they are gathered and do not slide.
#include <ATen/native/FractionalMaxPooling.h>
#include <ATen/ops/fractional_max_pool2d_meta.h>
#include <ATen/ops/fractional_max_pool3d_meta.h>
#include <c10/util/accumulate.h>

#include "aten/nn/places.h"
#include "aten/support/boxed.h"
#include "aten/support/results.h"
#include "aten/support/work.h"

namespace ext::aten {
namespace {

// Where each window begins along one dimension, times its stride. It broadcasts against the result.
at::Tensor window_starts(const at::Tensor& planes, const at::Tensor& samples, int64_t dim,
                         int64_t windows, int64_t taps) {
  at::DimVector sizes(planes.dim(), 1);
  sizes[0] = planes.size(0);
  const at::Tensor drawn = samples.view(sizes);
  sizes[dim] = windows;
  at::Tensor starts = create_result(sizes, {}, at::kLong, planes.device());
  Work work(starts);
  // In the samples' own dtype, as on CPU.
  const Value sample = work.read(drawn);
  const int64_t last = planes.size(dim) - taps;
  const Value step = constant(sample, last) / std::max<int64_t>(windows - 1, 1);
  const Value window = work.coordinate(dim);
  const Value start = cast((cast(window, sample.dtype) + sample) * step, DType::Int64) -
                      cast(sample * step, DType::Int64);
  const Value within = minimum(maximum(start, work.integer(0)), work.integer(last));
  work.submit(starts,
              where(window == windows - 1, work.integer(last), within) * planes.stride(dim));
  return starts;
}

template <class Meta, int64_t kRank>
void fractional_max_pool(Outputs& outputs, const at::Tensor& self, at::IntArrayRef window,
                         at::IntArrayRef results, const at::Tensor& samples) {
  Inferred<Meta>(outputs).meta(self, window, results, samples);
  at::native::fractional_max_pool_check_shape<kRank>(self, samples);
  check_dtype("fractional_max_pool", Dtypes::Floating, self.scalar_type());
  TORCH_CHECK(std::ranges::min(window) > 0,
              "fractional_max_pool: kernel size must be greater than zero");
  if (outputs[0].numel() == 0) {
    return;
  }
  const auto by_plane = [](const at::Tensor& x) { return x.flatten(0, -kRank - 1); };
  const at::Tensor planes = by_plane(self.resolve_neg()).contiguous();
  const at::Tensor drawn = samples.flatten(0, 1).narrow(0, 0, planes.size(0));
  at::DimVector sizes{planes.size(0)};
  at::Tensor corners;
  std::vector<int64_t> taps{0};
  for (int64_t axis = 0; axis < kRank; ++axis) {
    sizes.push_back(results[axis]);
    // An image's first sample is for its columns.
    const at::Tensor starts = window_starts(planes, drawn.select(1, kRank == 2 ? 1 - axis : axis),
                                            axis + 1, results[axis], window[axis]);
    corners = axis == 0 ? starts : corners.add(starts);
    for (const int64_t earlier : std::exchange(taps, {})) {
      for (int64_t tap = 0; tap < window[axis]; ++tap) {
        taps.push_back(earlier + tap * planes.stride(axis + 1));
      }
    }
  }
  const int64_t area = planes.numel() / planes.size(0);
  at::DimVector strides(sizes.size(), 0);
  strides[0] = area;
  const at::Tensor maxima = create_result(sizes, {}, self.scalar_type(), self.device());
  const at::Tensor chosen =
      create_result(sizes, {}, area <= INT32_MAX ? at::kInt : at::kLong, self.device());
  constexpr size_t kTapsInAMap = 9;
  for (size_t first = 0; first < taps.size(); first += kTapsInAMap) {
    Work work(maxima);
    const Value corner = work.read(corners);
    Value best =
        first == 0 ? work.cast_number(-INFINITY, real_type_for(self)) : widen(work.read(maxima));
    Value place = first == 0 ? work.cast_number(0, chosen.scalar_type()) : work.read(chosen);
    for (const int64_t tap :
         std::span(taps).subspan(first, std::min(kTapsInAMap, taps.size() - first))) {
      engine::View shifted = view_as(planes, sizes, strides);
      shifted.offset += tap;
      const Value x = widen(work.gather(std::move(shifted), corner, area - 1 - taps.back()));
      const Value is_better = (x > best) | is_nan(x);
      best = where(is_better, x, best);
      place = where(is_better, constant(place, tap), place);
    }
    work.write(chosen, place);
    work.submit(maxima, best);
  }
  outputs[0].copy_(maxima.view(outputs[0].sizes()));
  outputs[1].copy_(corners.add(chosen).view(outputs[1].sizes()));
}

template <int64_t kRank>
void fractional_max_pool_backward(Outputs& outputs, const at::Tensor& gradient,
                                  const at::Tensor& self, at::IntArrayRef, at::IntArrayRef,
                                  const at::Tensor& places) {
  put_at_places(outputs.prepare(0, self.sizes(), {}, self.options()), gradient, places, kRank,
                /*accumulates=*/true);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using namespace at::meta;
  define(library, {"fractional_max_pool2d", "", "fractional_max_pool2d.output"},
         boxed(fractional_max_pool<structured_fractional_max_pool2d, 2>));
  define(library, {"fractional_max_pool3d", "", "fractional_max_pool3d.output"},
         boxed(fractional_max_pool<structured_fractional_max_pool3d, 3>));
  define(library, backward_of("fractional_max_pool2d"), boxed(fractional_max_pool_backward<2>));
  define(library, backward_of("fractional_max_pool3d"), boxed(fractional_max_pool_backward<3>));
}

}  // namespace
}  // namespace ext::aten
