// The steps around a convolution's products, and the whole of one with few channels in a group. A
// thread makes one element.
//
// Unfolded images are [image, group, channel, tap, pixel]; or [group, channel, tap, image, pixel]
// with the images joined; or [image, pixel, group, tap, channel] with channels last.
#pragma once

#include "targets/cuda/device/windows.cuh"

namespace ext::cuda {

template <class T, class Sum>
struct WindowArguments {
  Int64 threads;
  const void* first;
  const T* second;
  void* results;
  Word option;  // for unfold, whether the images are joined; else whether sums are rounded to T
  Int64 first_pixel;
  Int64 first_place;
  Word has_channels_last;
  Divisor pixels;  // the narrow ones that are unfolded; for a weight's gradient, its parts
  Divisor places;  // the wide ones that are folded
  Divisor images;
  Divisor groups;
  Divisor wide_channels;
  Divisor narrow_channels;
  WindowAxes axes;

  // In dense images, or in a weight.
  EXT_INLINE Index offset(Index outer, Index channel, Index channels, Index pixel,
                          Index all_pixels) const {
    return has_channels_last ? (outer * all_pixels + pixel) * channels + channel
                             : (outer * channels + channel) * all_pixels + pixel;
  }
  EXT_INLINE Index wide_at(Index image, Index group, Index channel, Index pixel) const {
    const Index channels = wide_channels.size;
    return offset(image, group * channels + channel, Index(groups.size) * channels, pixel,
                  volume(axes, &WindowAxis::wide));
  }
  EXT_INLINE Index narrow_at(Index image, Index group, Index channel, Index pixel) const {
    const Index channels = narrow_channels.size;
    return offset(image, group * channels + channel, Index(groups.size) * channels, pixel,
                  volume(axes, &WindowAxis::narrow));
  }
  EXT_INLINE Index weight_at(Index group, Index narrow, Index wide, Index tap) const {
    return offset(group * Index(narrow_channels.size) + narrow, wide, wide_channels.size, tap,
                  volume(axes, &WindowAxis::taps));
  }

  // Zero in the padding, which makes NaN of an infinite factor as it does on CPU.
  EXT_INLINE T read_wide(Index image, Index group, Index channel, Index pixel) const {
    return pixel < 0 ? T() : static_cast<const T*>(first)[wide_at(image, group, channel, pixel)];
  }
  EXT_INLINE void write(Index position, Sum sum) const {
    if (option) {
      static_cast<T*>(results)[position] = converted<T>(sum);
    } else {
      static_cast<Sum*>(results)[position] = sum;
    }
  }
};

// This thread's element of images, which have `pixels` from `first` on.
struct Element {
  Index image;
  Index group;
  Index channel;
  Index pixel;
  Coordinates place;

  EXT_INLINE Element(const auto& arguments, const Divisor& channels, const Divisor& pixels,
                     Index first, Divisor WindowAxis::* size) {
    Digits digits{thread_number()};
    pixel = arguments.has_channels_last ? 0 : digits.next(pixels);
    channel = digits.next(channels);
    group = digits.next(arguments.groups);
    pixel = first + (arguments.has_channels_last ? digits.next(pixels) : pixel);
    image = digits.rest;
    Digits{pixel}.next(place, arguments.axes, size);
  }
};

template <class T, class Sum>
EXT_INLINE void unfold(const WindowArguments<T, Sum>& arguments) {
  if (thread_number() >= arguments.threads) {
    return;
  }
  const auto& axes = arguments.axes;
  Digits digits{thread_number()};
  Coordinates tap;
  Index pixel, image, group, channel;
  if (arguments.has_channels_last) {
    channel = digits.next(arguments.wide_channels);
    digits.next(tap, axes, &WindowAxis::taps);
    group = digits.next(arguments.groups);
    pixel = digits.next(arguments.pixels);
    image = digits.rest;
  } else {
    pixel = digits.next(arguments.pixels);
    image = arguments.option ? digits.next(arguments.images) : 0;
    digits.next(tap, axes, &WindowAxis::taps);
    channel = digits.next(arguments.wide_channels);
    group = digits.rest;  // it counts through the images too, unless they are joined
  }
  Coordinates narrow;
  Digits{pixel + Index(arguments.first_pixel)}.next(narrow, axes, &WindowAxis::narrow);
  static_cast<T*>(arguments.results)[thread_number()] =
      arguments.read_wide(image, group, channel, wide_pixel(axes, narrow, tap));
}

// The transpose of unfold, as a gather, so that the taps add up in a fixed order.
template <class T, class Sum>
EXT_INLINE void fold(const WindowArguments<T, Sum>& arguments) {
  if (thread_number() >= arguments.threads) {
    return;
  }
  const Element own(arguments, arguments.wide_channels, arguments.places, arguments.first_place,
                    &WindowAxis::wide);
  const Index taps = volume(arguments.axes, &WindowAxis::taps);
  const Index channels = arguments.wide_channels.size;
  const Index depth = channels * taps;
  Sum sum = 0;
  for_each_tap(arguments.axes, [&](const Coordinates& tap, Index number) {
    if (const Index pixel = narrow_pixel(arguments.axes, own.place, tap); pixel >= 0) {
      const Index term = arguments.offset(own.group, own.channel, channels, number, taps);
      sum += static_cast<const Sum*>(arguments.first)[arguments.offset(
          own.image, term, Index(arguments.groups.size) * depth,
          pixel - Index(arguments.first_pixel), arguments.pixels.size)];
    }
  });
  arguments.write(arguments.wide_at(own.image, own.group, own.channel, own.pixel), sum);
}

template <class T, class Sum>
EXT_INLINE void find_narrow(const WindowArguments<T, Sum>& arguments) {
  if (thread_number() >= arguments.threads) {
    return;
  }
  const Element own(arguments, arguments.narrow_channels, arguments.pixels, 0, &WindowAxis::narrow);
  Sum sum = 0;
  for_each_tap(arguments.axes, [&](const Coordinates& tap, Index number) {
    const Index pixel = wide_pixel(arguments.axes, own.place, tap);
#pragma unroll 1
    for (Index channel = 0; channel < Index(arguments.wide_channels.size); ++channel) {
      const T weight =
          arguments.second[arguments.weight_at(own.group, own.channel, channel, number)];
      sum += converted<Sum>(arguments.read_wide(own.image, own.group, channel, pixel)) *
             converted<Sum>(weight);
    }
  });
  arguments.write(thread_number(), sum);
}

template <class T, class Sum>
EXT_INLINE void find_wide(const WindowArguments<T, Sum>& arguments) {
  if (thread_number() >= arguments.threads) {
    return;
  }
  const Element own(arguments, arguments.wide_channels, arguments.places, 0, &WindowAxis::wide);
  const T* const narrow = static_cast<const T*>(arguments.first);
  Sum sum = 0;
  for_each_tap(arguments.axes, [&](const Coordinates& tap, Index number) {
    const Index pixel = narrow_pixel(arguments.axes, own.place, tap);
#pragma unroll 1
    for (Index channel = 0; pixel >= 0 && channel < Index(arguments.narrow_channels.size);
         ++channel) {
      const T weight =
          arguments.second[arguments.weight_at(own.group, channel, own.channel, number)];
      sum += converted<Sum>(narrow[arguments.narrow_at(own.image, own.group, channel, pixel)]) *
             converted<Sum>(weight);
    }
  });
  arguments.write(thread_number(), sum);
}

// The parts of an element take the pixels of all images in turn. It writes [element, part].
template <class T, class Sum>
EXT_INLINE void find_weight(const WindowArguments<T, Sum>& arguments) {
  if (thread_number() >= arguments.threads) {
    return;
  }
  const auto& axes = arguments.axes;
  const Index parts = arguments.pixels.size;
  const Index pixels = volume(axes, &WindowAxis::narrow);
  Digits digits{thread_number()};
  Index part = arguments.has_channels_last ? 0 : digits.next(arguments.pixels);
  const Index wide = digits.next(arguments.wide_channels);
  const Index narrow = digits.next(arguments.narrow_channels);
  const Index group = digits.next(arguments.groups);
  Coordinates tap;
  digits.next(tap, axes, &WindowAxis::taps);
  part += digits.rest;
  Sum sum = 0;
#pragma unroll 1
  for (Index pixel = part; pixel < Index(arguments.images.size) * pixels; pixel += parts) {
    Digits outer{pixel};
    Coordinates place;
    outer.next(place, axes, &WindowAxis::narrow);
    const Index image = outer.rest;
    sum += converted<Sum>(arguments.read_wide(image, group, wide, wide_pixel(axes, place, tap))) *
           converted<Sum>(
               arguments.second[arguments.narrow_at(image, group, narrow, pixel - image * pixels)]);
  }
  const Index number =
      (tap[0] * Index(axes[1].taps.size) + tap[1]) * Index(axes[2].taps.size) + tap[2];
  static_cast<Sum*>(
      arguments.results)[arguments.weight_at(group, narrow, wide, number) * parts + part] = sum;
}

// A team of `places` threads, a power of two within a warp, adds up the parts of an element.
template <class T, class Sum>
EXT_INLINE void add_parts(const WindowArguments<T, Sum>& arguments) {
  const Index parts = arguments.pixels.size;
  const Index team = arguments.places.size;
  const bool exists = thread_number() < arguments.threads;
  Digits element{thread_number()};
  const Index member = element.next(arguments.places);
  Sum sum = 0;
  for (Index part = member; exists && part < parts; part += team) {
    sum += static_cast<const Sum*>(arguments.first)[element.rest * parts + part];
  }
  for (int distance = 1; distance < team; distance *= 2) {
    sum += __shfl_xor_sync(~0U, sum, distance);
  }
  if (exists && member == 0) {
    arguments.write(element.rest, sum);
  }
}

}  // namespace ext::cuda
