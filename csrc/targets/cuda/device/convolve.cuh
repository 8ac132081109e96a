// The steps around a convolution's products. A thread makes one element.
//
// Unfolded images are [image, group, channel, tap, pixel]; or [group, channel, tap, image, pixel]
// with the images joined; or [image, pixel, group, tap, channel] with channels last.
#pragma once

#include "targets/cuda/device/space.cuh"

namespace ext::cuda {

struct WindowAxis {
  Divisor wide;
  Divisor narrow;
  Divisor taps;
  Divisor stride;
  Int64 padding;
  Int64 dilation;
};

template <class T, class Unfolded>
struct WindowArguments {
  Int64 threads;
  void* wide;
  Unfolded* unfolded;
  Word has_channels_last;
  Word option;  // for unfold, whether the images are joined; for fold, whether it rounds to T
  Divisor images;
  Divisor groups;
  Divisor channels;
  WindowAxis axes[3];
};

// Takes a position apart, from its innermost dimension on.
struct Digits {
  Index rest;

  EXT_INLINE Index next(const Divisor& size) {
    const Index outside = size.quotient(rest);
    const Index digit = rest - outside * Index(size.size);
    rest = outside;
    return digit;
  }
  EXT_INLINE void next(Index (&digits)[3], const WindowAxis (&axes)[3],
                       Divisor WindowAxis::* size) {
    digits[2] = next(axes[2].*size);
    digits[1] = next(axes[1].*size);
    digits[0] = next(axes[0].*size);
  }
};

template <class T>
EXT_INLINE void unfold(const WindowArguments<T, T>& arguments) {
  const Index position = Index(blockIdx.x) * kThreads + threadIdx.x;
  if (position >= arguments.threads) {
    return;
  }
  const auto& axes = arguments.axes;
  Digits digits{position};
  Index pixel[3];
  Index tap[3];
  Index image = 0;
  Index channel = 0;
  if (arguments.has_channels_last) {
    channel = digits.next(arguments.channels);
    digits.next(tap, axes, &WindowAxis::taps);
    channel += digits.next(arguments.groups) * Index(arguments.channels.size);
    digits.next(pixel, axes, &WindowAxis::narrow);
    image = digits.rest;
  } else {
    digits.next(pixel, axes, &WindowAxis::narrow);
    image = arguments.option ? digits.next(arguments.images) : 0;
    digits.next(tap, axes, &WindowAxis::taps);
    channel = digits.rest;  // it counts through the images too, unless they are joined
  }
  const Index all_channels = arguments.groups.size * arguments.channels.size;
  Index offset = arguments.has_channels_last ? image : image * all_channels + channel;
  bool is_inside = true;
  EXT_UNROLL
  for (int i = 0; i < 3; ++i) {
    const Index place =
        pixel[i] * Index(axes[i].stride.size) + tap[i] * axes[i].dilation - axes[i].padding;
    is_inside &= Word(place) < axes[i].wide.size;
    offset = offset * Index(axes[i].wide.size) + place;
  }
  offset = arguments.has_channels_last ? offset * all_channels + channel : offset;
  arguments.unfolded[position] = is_inside ? static_cast<const T*>(arguments.wide)[offset] : T();
}

// The narrow position whose tap meets a wide one, or -1.
EXT_INLINE Index narrow_place(const WindowAxis& axis, Index place, Index tap) {
  const Index distance = place + axis.padding - tap * axis.dilation;
  const Index narrow = axis.stride.quotient(distance < 0 ? 0 : distance);
  return narrow * Index(axis.stride.size) == distance && narrow < Index(axis.narrow.size) ? narrow
                                                                                          : -1;
}

// The transpose of unfold, as a gather, so that the taps add up in a fixed order.
template <class T, class Sum>
EXT_INLINE void fold(const WindowArguments<T, Sum>& arguments) {
  const Index position = Index(blockIdx.x) * kThreads + threadIdx.x;
  if (position >= arguments.threads) {
    return;
  }
  const auto& axes = arguments.axes;
  const Index taps = axes[0].taps.size * axes[1].taps.size * axes[2].taps.size;
  const Index pixels = axes[0].narrow.size * axes[1].narrow.size * axes[2].narrow.size;
  Digits digits{position};
  Index place[3];
  const Sum* terms = arguments.unfolded;
  Index tap_stride = pixels;
  Index pixel_stride = 1;
  if (arguments.has_channels_last) {
    tap_stride = arguments.channels.size;
    pixel_stride = arguments.groups.size * taps * tap_stride;
    terms += digits.next(arguments.channels);
    terms += digits.next(arguments.groups) * taps * tap_stride;
    digits.next(place, axes, &WindowAxis::wide);
    terms += digits.rest * pixels * pixel_stride;
  } else {
    digits.next(place, axes, &WindowAxis::wide);
    terms += digits.rest * taps * pixels;
  }
  Sum sum = 0;
#pragma unroll 1
  for (Index tap = 0; tap < taps; ++tap) {
    Index along[3];
    Digits{tap}.next(along, axes, &WindowAxis::taps);
    Index pixel = 0;
    bool meets = true;
    EXT_UNROLL
    for (int i = 0; i < 3; ++i) {
      const Index narrow = narrow_place(axes[i], place[i], along[i]);
      meets &= narrow >= 0;
      pixel = pixel * Index(axes[i].narrow.size) + narrow;
    }
    if (meets) {
      sum += terms[tap * tap_stride + pixel * pixel_stride];
    }
  }
  if (arguments.option) {
    static_cast<T*>(arguments.wide)[position] = converted<T>(sum);
  } else {
    static_cast<Sum*>(arguments.wide)[position] = sum;
  }
}

}  // namespace ext::cuda
