// Sampling at a grid of points. Each point is a bag of its neighbours, which all channels share.
#include <ATen/TensorOperators.h>
#include <ATen/native/GridSamplerUtils.h>
#include <c10/util/accumulate.h>

#include "aten/indexing/bags.h"
#include "aten/nn/cubic.h"
#include "aten/support/boxed.h"
#include "aten/support/halves.h"
#include "aten/support/results.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

using Interpolation = at::native::GridSamplerInterpolation;
using Beyond = at::native::GridSamplerPadding;

// A place along one axis, and its derivative by the grid's coordinate.
struct Moving {
  Value place;
  Value slope;
};

struct Neighbour {
  Value is_inside;
  Value index;
  Value weight;
  Value slope;  // of the weight
};

struct Tap {
  Value pick;  // -1 outside
  Value weight;
};

class GridSampler {
 public:
  GridSampler(const at::Tensor& input, const at::Tensor& grid, int64_t rank, int64_t interpolation,
              int64_t beyond, bool aligns_corners)
      : interpolation_(static_cast<Interpolation>(interpolation)),
        beyond_(static_cast<Beyond>(beyond)),
        aligns_corners_(aligns_corners) {
    at::native::check_grid_sampler_common(input, grid);
    rank == 2 ? at::native::check_grid_sampler_2d(input, grid)
              : at::native::check_grid_sampler_3d(input, grid, interpolation);
    check_dtype("grid_sampler", Dtypes::Floating, input.scalar_type());
    TORCH_CHECK(input.dtype() == grid.dtype(), "expected scalar type ", input.scalar_type(),
                " but found ", grid.scalar_type());
    TORCH_CHECK(interpolation >= 0 && interpolation < 3 && beyond >= 0 && beyond < 3,
                "grid_sampler(): there is no such interpolation or padding mode");
    plane_ = input.sizes().slice(2);
    points_ = grid.flatten(1, -2);
  }

  // Of each point of a work over [images, points]. With an axis, the weights are derivatives.
  std::vector<Tap> taps_in(Work& work, bool spreads_nan, int64_t derived_axis = -1) const {
    const int64_t rank = std::ssize(plane_);
    std::vector<std::vector<Neighbour>> axes;
    axes.reserve(rank);
    for (int64_t axis = 0; axis < rank; ++axis) {
      axes.push_back(along(widen(work.read(points_.select(2, rank - 1 - axis))), axis));
    }
    const int64_t width = std::ssize(axes[0]);
    std::vector<Tap> taps;
    for (int64_t tap = 0; tap < tap_count(); ++tap) {
      Neighbour all;
      for (int64_t axis = rank - 1, rest = tap; axis >= 0; --axis, rest /= width) {
        const Neighbour& own = axes[axis][rest % width];
        const Value factor = axis == derived_axis ? own.slope : own.weight;
        all = axis == rank - 1 ? Neighbour{own.is_inside, own.index, factor}
                               : Neighbour{all.is_inside & own.is_inside, all.index + own.index,
                                           all.weight * factor};
      }
      const Value nowhere = constant(all.index, -1);
      const Value pick = where(all.is_inside, all.index,
                               spreads_nan ? where(is_nan(all.weight), 0, nowhere) : nowhere);
      taps.push_back({cast(pick, DType::Int64), where(pick < 0, 0, all.weight)});
    }
    return taps;
  }

  // They are [taps, images, points].
  BagEntries neighbours(bool spreads_nan = false, int64_t derived_axis = -1) const {
    Work work(points_.select(2, 0), {2, 1});
    const std::vector<Tap> taps = taps_in(work, spreads_nan, derived_axis);
    const std::array<int64_t, 3> sizes{std::ssize(taps), points_.size(0), points_.size(1)};
    const at::Tensor picks = create_result(sizes, {}, at::kLong, points_.device());
    const at::Tensor weights = create_result(sizes, {}, real_type_for(points_), points_.device());
    for (int64_t tap = 0; tap < sizes[0]; ++tap) {
      work.write(picks[tap], taps[tap].pick);
      work.write(weights[tap], taps[tap].weight);
    }
    work.submit();
    return {picks, weights};
  }

  int64_t tap_count() const {
    const int width = !has_slopes() ? 1 : interpolation_ == Interpolation::Bilinear ? 2 : 4;
    return static_cast<int64_t>(std::pow(width, plane_.size()));
  }
  bool has_slopes() const { return interpolation_ != Interpolation::Nearest; }

 private:
  // As on CPU, NaN goes to the start of an image and to the end of a volume.
  Moving clipped(Moving x, double size) const {
    const Value is_inside = (x.place > 0) & (x.place < size - 1);
    const Value last = constant(x.place, size - 1);
    return {plane_.size() == 3 ? maximum(where(x.place < last, x.place, last), constant(last, 0))
                               : minimum(where(x.place > 0, x.place, 0), last),
            where(is_inside, x.slope, 0)};
  }

  Moving brought_inside(Moving x, double size) const {
    if (beyond_ == Beyond::Reflection && (size > 1 || !aligns_corners_)) {
      const double edge = aligns_corners_ ? 0 : -0.5;
      const double period = 2 * (aligns_corners_ ? size - 1 : size);
      const Value from_edge = x.place - edge;
      const Value forth = abs(from_edge) - apply(Op::Trunc, {abs(from_edge) / period}) * period;
      const Value back = period - forth;
      x = {minimum(forth, back) + edge,
           where((forth > back) != (from_edge < 0), -x.slope, x.slope)};
    }
    return beyond_ == Beyond::Zeros ? x : clipped(x, size);
  }

  std::vector<Neighbour> along(Value coordinate, int64_t axis) const {
    const auto size = static_cast<double>(plane_[axis]);
    const Value half = constant(coordinate, (aligns_corners_ ? size - 1 : size) / 2);
    Moving x{aligns_corners_ ? (coordinate + 1) * half
                             : mul_add(coordinate + 1, half, constant(half, -0.5)),
             half};
    // Floats turn into narrow integers quicker.
    const DType integers =
        c10::multiply_integers(plane_) <= INT32_MAX ? DType::Int32 : DType::Int64;
    const auto stride = static_cast<double>(c10::multiply_integers(plane_.slice(axis + 1)));
    const auto neighbour = [&](Value place, Value weight, Value slope) {
      const Value index = cast(place, integers);
      return Neighbour{(place >= 0) & (place < size), stride == 1 ? index : index * stride, weight,
                       slope};
    };
    if (interpolation_ != Interpolation::Bicubic) {
      x = brought_inside(x, size);
    }
    if (interpolation_ == Interpolation::Nearest) {
      return {neighbour(apply(Op::Round, {x.place}), constant(half, 1), constant(half, 0))};
    }
    const Value below = apply(Op::Floor, {x.place});
    const Value fraction = x.place - below;
    if (interpolation_ == Interpolation::Bilinear) {
      return {neighbour(below, 1 - fraction, -x.slope), neighbour(below + 1, fraction, x.slope)};
    }
    std::vector<Neighbour> four;
    four.reserve(4);
    for (int tap = 0; tap < 4; ++tap) {
      four.push_back(neighbour(brought_inside({below + (tap - 1), half}, size).place,
                               cubic_weight(tap, fraction), cubic_slope(tap, fraction) * half));
    }
    return four;
  }

  Interpolation interpolation_;
  Beyond beyond_;
  bool aligns_corners_;
  at::IntArrayRef plane_;
  at::Tensor points_;
};

at::Tensor as_planes(const at::Tensor& images) {
  return images.flatten(2).to(real_type_for(images));
}

// Writing the taps down pays only where many channels share them.
bool has_few_reads(const GridSampler& sampler, const at::Tensor& planes) {
  constexpr int64_t kMostReads = 16;
  return planes.size(1) * sampler.tap_count() <= kMostReads;
}

// Of one channel, [images, area], whose pixels are adjacent.
Value read_tap(Work& work, const at::Tensor& channel, const Tap& tap) {
  return work.gather(view_as(channel, {channel.size(0), 1}, {channel.stride(0), 0}), tap.pick,
                     channel.size(1) - 1);
}

template <int64_t kRank>
void grid_sample(Outputs& outputs, const at::Tensor& input, const at::Tensor& grid,
                 int64_t interpolation, int64_t beyond, bool aligns_corners) {
  const GridSampler sampler(input, grid, kRank, interpolation, beyond, aligns_corners);
  at::DimVector sizes(input.sizes());
  std::ranges::copy(grid.sizes().slice(1, kRank), sizes.begin() + 2);
  const at::Tensor out = outputs.prepare(0, sizes, {}, input.options()).flatten(2);
  if (out.numel() == 0) {
    return;
  }
  // For a point that is not finite, CPU gives NaN in an image and 0 in a volume.
  constexpr bool kSpreadsNan = kRank == 2;
  const at::Tensor planes = as_planes(input).resolve_neg().contiguous();
  if (!has_few_reads(sampler, planes)) {
    combine_bags(Bags::Result::Sum, out, planes, 2, sampler.neighbours(kSpreadsNan));
    return;
  }
  Work work(out.select(1, 0));
  const std::vector<Tap> taps = sampler.taps_in(work, kSpreadsNan);
  for (int64_t channel = 0; channel < planes.size(1); ++channel) {
    Value sum = constant(taps[0].weight, 0);
    for (const Tap& tap : taps) {
      sum = mul_add(read_tap(work, planes.select(1, channel), tap), tap.weight, sum);
    }
    work.write(out.select(1, channel), sum);
  }
  work.submit();
}

// The transpose of sampling. Many channels pay for sorting the taps by their pixels.
void spread_samples(const at::Tensor& out, const at::Tensor& gradient, const BagEntries& taps) {
  constexpr int64_t kManyChannels = 12;
  const int64_t images = out.size(0);
  const int64_t area = out.size(2);
  if (out.size(1) < kManyChannels) {
    update_in_float(out.zero_(), [&](const at::Tensor& sums) {
      const std::array sizes{images, out.size(1), taps.picks.size(0), gradient.size(2)};
      const auto by_image = [](const at::Tensor& each) {
        return each.transpose(0, 1).unsqueeze(1);
      };
      Work work(sums, sizes, {4, 3, 2, 1});
      const Value share = work.read(gradient.unsqueeze(2));
      work.scatter({view_as(sums, sizes, {sums.stride(0), sums.stride(1), 0, 0}),
                    work.read(by_image(taps.picks)), area - 1, DimMask().set(2).set(3)},
                   share * work.read(by_image(taps.weights)), Reducer::Sum);
      work.submit();
    });
    return;
  }
  const auto like_picks = [&] {
    return create_result(taps.picks.sizes(), {}, at::kLong, out.device());
  };
  const at::Tensor pixels = like_picks();
  const at::Tensor points = like_picks();
  Work work(pixels);
  const Value pick = work.read(taps.picks);
  work.write(points, work.coordinate(2));
  work.submit(pixels, where(pick < 0, pick, pick + work.index({0, area, 0})));
  BagEntries entries = sorted_into_bags(pixels.view(-1), images * area);
  entries.weights = taps.weights.view(-1).index_select(0, entries.picks);
  entries.picks = points.view(-1).index_select(0, entries.picks);
  combine_bags(Bags::Result::Sum, out, gradient, 2, entries);
}

template <int64_t kRank>
void grid_sample_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& input,
                          const at::Tensor& grid, int64_t interpolation, int64_t beyond,
                          bool aligns_corners, std::array<bool, 2> wanted) {
  const GridSampler sampler(input, grid, kRank, interpolation, beyond, aligns_corners);
  TORCH_CHECK(gradient.dim() == input.dim() &&
                  gradient.sizes().slice(0, 2) == input.sizes().slice(0, 2) &&
                  gradient.sizes().slice(2) == grid.sizes().slice(1, kRank),
              "The gradient of grid_sample has sizes ", gradient.sizes(), ", but its input ",
              input.sizes(), " and its grid ", grid.sizes());
  const at::Tensor incoming = as_planes(gradient).contiguous();
  if (wanted[0]) {
    const at::Tensor& out = outputs.prepare(0, input.sizes(), {}, input.options());
    gradient.numel() == 0 ? void(out.zero_())
                          : spread_samples(out.flatten(2), incoming, sampler.neighbours());
  }
  const at::Tensor& out = outputs.prepare(1, grid.sizes(), {}, grid.options());
  if (gradient.numel() == 0 || !sampler.has_slopes()) {
    out.zero_();
    return;
  }
  const at::Tensor planes = as_planes(input).resolve_neg().contiguous();
  const at::Tensor slopes = out.flatten(1, -2);
  if (has_few_reads(sampler, planes)) {
    Work work(incoming.select(1, 0));
    // For each tap, the sum over the channels of its pixel times the gradient.
    std::vector<Value> pulls;
    for (const Tap& tap : sampler.taps_in(work, /*spreads_nan=*/false)) {
      Value pull = constant(tap.weight, 0);
      for (int64_t channel = 0; channel < planes.size(1); ++channel) {
        const Value pixel = read_tap(work, planes.select(1, channel), tap);
        pull = mul_add(pixel, work.read(incoming.select(1, channel)), pull);
      }
      pulls.push_back(where(tap.pick < 0, 0, pull));
    }
    for (int64_t axis = 0; axis < kRank; ++axis) {
      const std::vector<Tap> taps = sampler.taps_in(work, /*spreads_nan=*/false, axis);
      Value slope = constant(pulls[0], 0);
      for (size_t tap = 0; tap < taps.size(); ++tap) {
        slope = mul_add(pulls[tap], taps[tap].weight, slope);
      }
      work.write(slopes.select(2, kRank - 1 - axis), slope);
    }
    work.submit();
    return;
  }
  for (int64_t axis = 0; axis < kRank; ++axis) {
    const at::Tensor terms =
        create_result(incoming.sizes(), {}, incoming.scalar_type(), out.device());
    combine_bags(Bags::Result::Sum, terms, planes, 2,
                 sampler.neighbours(/*spreads_nan=*/false, axis),
                 [&](Work& work, Value slope) { return slope * work.read(incoming); });
    slopes.select(2, kRank - 1 - axis).copy_(terms.sum(1));
  }
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"grid_sampler_2d"}, boxed(grid_sample<2>));
  define(library, {"grid_sampler_3d"}, boxed(grid_sample<3>));
  define(library, {"grid_sampler_2d_backward"}, boxed(grid_sample_backward<2>));
  define(library, {"grid_sampler_3d_backward"}, boxed(grid_sample_backward<3>));
}

}  // namespace
}  // namespace ext::aten
