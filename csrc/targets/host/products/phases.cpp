#include "targets/host/products/phases.h"

#include <numeric>

namespace ext::host {
namespace {

// A phase along one axis.
struct PhaseAxis {
  int64_t first_pixel;
  int64_t pixels;
  Sizes taps;
};

std::vector<PhaseAxis> phases_along(const Convolution::Axis& axis, bool is_exact) {
  const auto taps_at = [&](int64_t pixel) {
    Sizes meeting;
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      const int64_t distance = pixel + axis.padding - tap * axis.dilation;
      if (distance % axis.stride == 0 &&
          (!is_exact || (distance >= 0 && distance / axis.stride < axis.narrow))) {
        meeting.push_back(tap);
      }
    }
    return meeting;
  };
  std::vector<PhaseAxis> phases;
  for (int64_t first = 0; first < std::min(axis.stride, axis.wide); ++first) {
    phases.push_back(
        {first, is_exact ? 1 : ceil_div(axis.wide - first, axis.stride), taps_at(first)});
    for (int64_t pixel = first + axis.stride; is_exact && pixel < axis.wide; pixel += axis.stride) {
      if (Sizes taps = taps_at(pixel); taps == phases.back().taps) {
        ++phases.back().pixels;
      } else {
        phases.push_back({pixel, 1, std::move(taps)});
      }
    }
  }
  return phases;
}

Phase phase_of(const Convolution& shape, const std::array<const PhaseAxis*, 3>& parts) {
  const int64_t channels = shape.groups * shape.wide_channels;
  Phase phase{.taps = {0}};
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto [wide, narrow, taps, stride, padding, dilation] = shape.axes[i];
    const auto& [first_pixel, pixels, meeting] = *parts[i];
    phase.axes[i] = {narrow,
                     pixels,
                     std::ssize(meeting),
                     1,
                     meeting.empty() ? 0 : (meeting[0] * dilation - first_pixel - padding) / stride,
                     -dilation / std::gcd(stride, dilation)};
    for (const int64_t outer : std::exchange(phase.taps, {})) {
      for (const int64_t tap : meeting) {
        phase.taps.push_back(outer * taps + tap);
      }
    }
  }

  int64_t distance = shape.has_channels_last ? channels : 1;
  phase.results = {.offset = 0, .layout = Layout::contiguous(distance)};
  for (size_t i = parts.size(); i-- > 0; distance *= shape.axes[i].wide) {
    phase.results.offset += parts[i]->first_pixel * distance;
    phase.results.layout.push({parts[i]->pixels, shape.axes[i].stride * distance});
  }
  phase.results.layout.push({shape.images * (shape.has_channels_last ? 1 : channels), distance});
  return phase;
}

}  // namespace

std::vector<Phase> phases_of(const Convolution& convolution, bool is_exact) {
  const std::vector<PhaseAxis> down = phases_along(convolution.axes[1], is_exact);
  const std::vector<PhaseAxis> across = phases_along(convolution.axes[2], is_exact);
  std::vector<Phase> phases;
  for (const PhaseAxis& z : phases_along(convolution.axes[0], is_exact)) {
    for (const PhaseAxis& y : down) {
      for (const PhaseAxis& x : across) {
        phases.push_back(phase_of(convolution, {&z, &y, &x}));
      }
    }
  }
  return phases;
}

}  // namespace ext::host
