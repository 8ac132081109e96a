#include "targets/host/products/convolution.h"

#include "targets/host/products/depthwise.h"
#include "targets/host/products/patches.h"
#include "targets/host/products/phases.h"
#include "targets/host/products/workspace.h"
#include "targets/ir/landing.h"

namespace ext::host {
namespace {

using enum Convolution::Result;

template <class T>
constexpr DType kDType = sizeof(T) == sizeof(float) ? DType::Float32 : DType::Float64;

bool is_depthwise(const Convolution& shape) {
  return shape.wide_channels == 1 && shape.narrow_channels == 1;
}

// Their product with zeros is zero only then.
template <class T>
bool are_finite(const T* numbers, int64_t count) {
  static constexpr std::array<T, kTile> kZeros{};
  T sum = 0;
  for (int64_t first = 0; first < count; first += kTile) {
    product_loops<T>().add_dots(
        {&sum, 0}, {kZeros.data(), 0},
        {reinterpret_cast<const std::byte*>(numbers + first), kTile / 4, kDType<T>}, 1, 1,
        range_within(count, first, kTile).count);
  }
  return sum == 0;
}

template <class T>
class Convolver {
 public:
  Convolver(const BoundKernel& bound, const Convolution& shape)
      : bound_(bound), shape_(shape), parts_(bound.bindings.scratch) {
    parts_.take(shape.result == Wide ? Landing(bound).scratch_bytes() : 0);
    for (const int array : {Convolution::kFirst, Convolution::kSecond}) {
      const Access& access = bound.kernel->arrays[array].access;
      widened_[array] =
          is_half(access.dtype) ? parts_.take<T>(access.layout.numel() + kBlock) : nullptr;
    }
    if (is_depthwise(shape) && shape.has_channels_last) {
      weights_by_tap_ = parts_.take<T>(taps_ * round_up(shape.groups, kBlock));
    }
    if (shape.result == Wide && taps_ > 1) {
      phase_weights_ =
          parts_.take<T>(bound.kernel->arrays[Convolution::kSecond].access.layout.numel());
    }
  }

  size_t scratch_bytes() const { return parts_.bytes(); }

  bool run() const {
    const auto [result, has_channels_last, count, groups, wide_channels, narrow_channels, axes,
                allows_tf32] = shape_;
    const T* first = elements_of(Convolution::kFirst);
    const T* second = elements_of(Convolution::kSecond);
    if (result == Weight) {
      find_weight({first, count, groups, wide_channels, axes}, second);
    } else if (result == Narrow) {
      find_images(bound_, {first, count, groups, wide_channels, axes}, second, narrow_channels,
                  /*rows_are_lines=*/true);
    } else {
      // Zero times a weight that is not finite would spoil pixels that the weight never meets.
      std::vector<Phase> phases = phases_of(
          shape_,
          /*is_exact=*/!are_finite(second, groups * narrow_channels * wide_channels * taps_));
      if (phases.size() > 1 || phases[0].taps.empty()) {
        land_phases(std::move(phases), first, second);
        return true;
      }
      find_phase(bound_, phases[0], first, second);
    }
    return false;
  }

 private:
  const T* elements_of(int array) const {
    const Access& access = bound_.kernel->arrays[array].access;
    if (widened_[array] == nullptr) {
      return reinterpret_cast<const T*>(bound_.address_of(array));
    }
    const int64_t count = access.layout.numel();
    parallel_for(ceil_div(count, kTile), kTile, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * kTile; at < end * kTile; at += kTile) {
        product_loops<T>().widen(
            {widened_[array] + at, kTile},
            {bound_.address_of(array) + at * size_of(access.dtype), 0, access.dtype}, 1,
            range_within(count, at, kTile).count);
      }
    });
    return widened_[array];
  }

  void land_phases(std::vector<Phase> phases, const T* narrow, const T* weights) const {
    const Landing landing(bound_);
    if (std::erase_if(phases, [](const Phase& phase) { return phase.taps.empty(); }) > 0) {
      std::memset(landing.place(), 0, bound_.kernel->numel * size_of(landing.dtype()));
    }
    for (const Phase& phase : phases) {
      Kernel storing{phase.results.layout.numel()};
      Program& body = storing.body;
      ValueId sums = body.append({Op::Reduced, kDType<T>});
      sums =
          landing.dtype() == kDType<T> ? sums : body.append({Op::Cast, landing.dtype(), 0, {sums}});
      body.append(
          {Op::Store,
           landing.dtype(),
           body.add_access({0, landing.dtype(), phase.results.offset, phase.results.layout}),
           {sums}});
      find_phase({&storing, {.memory = {landing.place()}}}, phase, narrow, weights);
    }
  }

  void find_phase(const BoundKernel& outlet, const Phase& phase, const T* narrow,
                  const T* weights) const {
    find_images(outlet, {narrow, shape_.images, shape_.groups, shape_.narrow_channels, phase.axes},
                taps_ == 1 ? weights : weights_of(phase, weights), shape_.wide_channels,
                /*rows_are_lines=*/taps_ > 1 && !shape_.has_channels_last);
  }

  // Its depth counts through narrow's channels. So in each group [narrow, wide, taps] becomes
  // [wide, narrow, its taps], or with channels last [narrow, taps, wide] becomes [its taps, narrow,
  // wide].
  const T* weights_of(const Phase& phase, const T* weights) const {
    const int64_t narrow = shape_.narrow_channels;
    const int64_t wide = shape_.wide_channels;
    const int64_t taps = std::ssize(phase.taps);
    const int64_t rows = shape_.has_channels_last ? taps : wide;
    const int64_t length = narrow * wide * taps / rows;
    parallel_for(shape_.groups * rows, 4 * length, [&](int64_t begin, int64_t end) {
      for (; begin < end; ++begin) {
        const auto [group, row] = divide(begin, rows);
        T* to = phase_weights_ + begin * length;
        for (int64_t channel = group * narrow; channel < (group + 1) * narrow; ++channel) {
          const T* from = weights + channel * wide * taps_;
          to = shape_.has_channels_last ? std::copy_n(from + phase.taps[row] * wide, wide, to)
                                        : std::ranges::transform(phase.taps, to, [&](int64_t tap) {
                                            return from[row * taps_ + tap];
                                          }).out;
        }
      }
    });
    return phase_weights_;
  }

  void find_images(const BoundKernel& outlet, const Images<T>& images, const T* weights,
                   int64_t channels, bool rows_are_lines) const {
    if (is_depthwise(shape_)) {
      shape_.has_channels_last
          ? DepthwiseByPixels<T>::convolve(outlet, images, weights, weights_by_tap_)
          : DepthwiseByPlanes<T>::convolve(outlet, images, weights);
      return;
    }
    const int64_t groups = shape_.groups;
    const int64_t depth = images.channels * images.taps;
    const int64_t pixels = images.count * images.pixels;
    const StoredMatrix<T> filters(
        {reinterpret_cast<const std::byte*>(weights), rows_are_lines ? depth : channels, kDType<T>},
        Layout::of({{groups, channels * depth}}));
    const Factor<T> by_channel{filters, channels, rows_are_lines};
    if (shape_.has_channels_last) {
      const PixelWindows<T> windows(images);
      multiply_in_patches<T>(outlet, {{windows, pixels, true},
                                      by_channel,
                                      groups,
                                      depth,
                                      {Layout::of({{groups, channels}}), groups * channels}});
    } else {
      const PlaneWindows<T> windows(images);
      multiply_in_patches<T>(
          outlet, {by_channel,
                   {windows, pixels, false},
                   groups,
                   depth,
                   {Layout::of({{groups, channels * images.pixels}}), images.pixels, images.pixels,
                    groups * channels * images.pixels}});
    }
  }

  void find_weight(const Images<T>& wide, const T* gradient) const {
    if (is_depthwise(shape_)) {
      shape_.has_channels_last
          ? DepthwiseByPixels<T>::find_weights(bound_, wide, gradient, weights_by_tap_)
          : DepthwiseByPlanes<T>::find_weights(bound_, wide, gradient);
      return;
    }
    const Axis flat{.wide = wide.pixels, .narrow = wide.pixels};
    const Images<T> narrow{
        gradient, wide.count, wide.groups, shape_.narrow_channels, {{{}, {}, flat}}};
    const int64_t columns = wide.channels * taps_;
    const auto multiply = [&](const Matrix<T>& left, const Matrix<T>& right) {
      const bool rows_are_lines = !shape_.has_channels_last;
      multiply_in_patches<T>(bound_,
                             {{left, narrow.channels, rows_are_lines},
                              {right, columns, rows_are_lines},
                              shape_.groups,
                              wide.count * wide.pixels,
                              {Layout::of({{shape_.groups, narrow.channels * columns}}), columns}});
    };
    shape_.has_channels_last ? multiply(PixelWindows<T>(narrow), PixelWindows<T>(wide))
                             : multiply(PlaneWindows<T>(narrow), PlaneWindows<T>(wide));
  }

  const BoundKernel& bound_;
  const Convolution& shape_;
  const int64_t taps_ = volume(shape_.axes, &Axis::taps);
  ScratchParts parts_;
  std::array<T*, 2> widened_{};  // of half types
  T* weights_by_tap_ = nullptr;
  T* phase_weights_ = nullptr;
};

template <class Visit>
auto with_convolver(const BoundKernel& bound, const Convolution& convolution, Visit visit) {
  return with_sum_type(bound.kernel->arrays[Convolution::kFirst].access.dtype,
                       [&]<class T>(T) { return visit(Convolver<T>(bound, convolution)); });
}

}  // namespace

size_t scratch_to_convolve(const BoundKernel& bound, const Convolution& convolution) {
  return with_convolver(bound, convolution,
                        [](const auto& convolver) { return convolver.scratch_bytes(); });
}

bool convolve(const BoundKernel& bound, const Convolution& convolution) {
  return with_convolver(bound, convolution, [](const auto& convolver) { return convolver.run(); });
}

}  // namespace ext::host
