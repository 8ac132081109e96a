// The sources that a job needs, to compile them ahead or to look at them.
#pragma once

#include "targets/cuda/compile/source.h"

namespace ext::cuda {

// Whether a convolution needs no product.
bool is_direct(const Convolution& convolution);
bool has_wide_indices(const BoundKernel& bound, const Convolution& convolution);
Source convolution_step(const BoundKernel& bound, const Convolution& convolution,
                        std::string_view step);
// The kernel of device/convolve.cuh that a convolution takes first.
Source source_of(const BoundKernel& bound, const Convolution& convolution);
// The kernel of device/slide.cuh.
Source source_of(const Kernel& kernel, const Sliding& sliding);
// The kernel of device/bags.cuh.
Source source_of(const Kernel& kernel, const Bags& bags);
// The kernel of device/attend.cuh that attention, or its gradient, takes.
Source source_of(const Kernel& kernel, const Attention& attention);

// Without a sort's steps, which are few and shared. Bindings need no memory.
std::vector<Source> sources_of(const Job& job);

}  // namespace ext::cuda
