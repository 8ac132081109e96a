// The FFT library inside LibTorch, on our memory.
#pragma once

#include "targets/ir/kernel.h"

namespace ext::host {

// Than our kernel for short signals.
bool library_is_quicker(const Fourier& fourier);

void transform_by_library(const BoundKernel& bound, const Fourier& fourier);

}  // namespace ext::host
