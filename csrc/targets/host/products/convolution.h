// Convolutions as products over windows.
#pragma once

#include "targets/ir/kernel.h"

namespace ext::host {

// Then `convolve` leaves the sums at their Landing's place, and else it runs the body too.
inline bool has_phases(const Convolution& convolution) {
  return convolution.result == Convolution::Result::Wide &&
         volume(convolution.axes, &Convolution::Axis::stride) > 1;
}

size_t scratch_to_convolve(const BoundKernel& bound, const Convolution& convolution);
void convolve(const BoundKernel& bound, const Convolution& convolution);

}  // namespace ext::host
