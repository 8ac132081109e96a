#include "targets/host/products/phases.h"

#include <numeric>

namespace ext::host {
namespace {

Phase phase_at(const Convolution& shape, const std::array<int64_t, 3>& first_pixel) {
  const int64_t channels = shape.groups * shape.wide_channels;
  Phase phase{.taps = {0}};
  for (size_t i = 0; i < shape.axes.size(); ++i) {
    const auto [wide, narrow, taps, stride, padding, dilation] = shape.axes[i];
    const int64_t reach = first_pixel[i] + padding;
    Sizes meeting;
    for (int64_t tap = 0; tap < taps; ++tap) {
      if ((reach - tap * dilation) % stride == 0) {
        meeting.push_back(tap);
      }
    }
    phase.axes[i] = {narrow,
                     ceil_div(wide - first_pixel[i], stride),
                     std::ssize(meeting),
                     1,
                     meeting.empty() ? 0 : (meeting[0] * dilation - reach) / stride,
                     -dilation / std::gcd(stride, dilation)};
    for (const int64_t outer : std::exchange(phase.taps, {})) {
      for (const int64_t tap : meeting) {
        phase.taps.push_back(outer * taps + tap);
      }
    }
  }

  int64_t distance = shape.has_channels_last ? channels : 1;
  phase.results = {.offset = 0, .layout = Layout::contiguous(distance)};
  for (size_t i = shape.axes.size(); i-- > 0; distance *= shape.axes[i].wide) {
    phase.results.offset += first_pixel[i] * distance;
    phase.results.layout.push({phase.axes[i].narrow, shape.axes[i].stride * distance});
  }
  phase.results.layout.push({shape.images * (shape.has_channels_last ? 1 : channels), distance});
  return phase;
}

}  // namespace

std::vector<Phase> phases_of(const Convolution& convolution) {
  const auto count = [&](int axis) {
    return std::min(convolution.axes[axis].stride, convolution.axes[axis].wide);
  };
  std::vector<Phase> phases;
  for (int64_t z = 0; z < count(0); ++z) {
    for (int64_t y = 0; y < count(1); ++y) {
      for (int64_t x = 0; x < count(2); ++x) {
        phases.push_back(phase_at(convolution, {z, y, x}));
      }
    }
  }
  return phases;
}

}  // namespace ext::host
