// Convolutions as products over windows.
#pragma once

#include "targets/ir/kernel.h"

namespace ext::host {

size_t scratch_to_convolve(const BoundKernel& bound, const Convolution& convolution);
// Returns true if it has left the sums at their Landing's place, and not run the body.
bool convolve(const BoundKernel& bound, const Convolution& convolution);

}  // namespace ext::host
