// The step before and after cuFFT. It packs signals, scales them, or completes half a spectrum.
#pragma once

#include "targets/cuda/device/numbers.cuh"

namespace ext::cuda {

// Axes are innermost first.
template <class T>
struct SignalArguments {
  Int64 threads;
  Divisor lengths[3];
  Int64 strides[3];
  Int64 batch_stride;
  const T* from;
  T* to;  // dense
  Float64 scale;
  Int64 mirrored_from;  // along the innermost axis
  Int64 real_length;    // unless 0: of the real signal, whose first and middle frequencies are real
};

template <class T>
EXT_INLINE void arrange(const SignalArguments<T>& arguments) {
  const Index position = thread_number();
  if (position >= arguments.threads) {
    return;
  }
  Index rest = position;
  Index offset = 0;
  bool is_mirrored = false;
  bool is_real = false;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const Index k = split_off(rest, arguments.lengths[axis]);
    if (axis == 0) {
      is_mirrored = k >= arguments.mirrored_from;
      is_real = arguments.real_length > 0 && (k == 0 || 2 * k == arguments.real_length);
    }
    offset +=
        (is_mirrored && k > 0 ? arguments.lengths[axis].size - k : k) * arguments.strides[axis];
  }
  T element = arguments.from[rest * arguments.batch_stride + offset];
  const auto scale = decltype(taxicab_size(element))(arguments.scale);
  if constexpr (Real<T>) {
    element *= scale;
  } else {
    element = {element.re * scale, element.im * scale};
  }
  arguments.to[position] = real_if(is_real, conjugate_if(is_mirrored, element));
}

}  // namespace ext::cuda
