// Convolutions in which each channel has just itself to read. They need no packing.
#pragma once

#include "targets/host/products/windows.h"

namespace ext::host {

// Each runs the kernel's body over its results. Weights are [channels, taps].
template <class T>
struct DepthwiseByPlanes {
  static void convolve(const BoundKernel& bound, const Images<T>& images, const T* weights);
  static void find_weights(const BoundKernel& bound, const Images<T>& wide, const T* narrow);
};

// With channels last. `room` holds [taps, channels], with the rows padded to whole blocks.
template <class T>
struct DepthwiseByPixels {
  static void convolve(const BoundKernel& bound, const Images<T>& images, const T* weights,
                       T* room);
  static void find_weights(const BoundKernel& bound, const Images<T>& wide, const T* narrow,
                           T* room);
};

}  // namespace ext::host
