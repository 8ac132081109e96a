// LibTorch's products and convolutions, on our memory. They only find the sums.
#pragma once

#include <c10/util/FunctionRef.h>

#include "targets/ir/landing.h"

namespace ext::host {

// Complex ones; large ones in bfloat16 on a processor with instructions for that; and very large
// ones on Intel's.
bool library_multiplies(const BoundKernel& bound, const Product& product);
void multiply_by_library(const BoundKernel& bound, const Product& product, const Landing& landing);

// Plain ones in bfloat16, on such a processor.
bool library_convolves(const BoundKernel& bound, const Convolution& convolution);
// The library allocates the sums. They last until `finish` returns.
void convolve_by_library(const BoundKernel& bound, const Convolution& convolution,
                         c10::function_ref<void(std::byte*)> finish);

}  // namespace ext::host
