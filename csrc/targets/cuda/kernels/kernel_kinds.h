// The launches that make up each kind of kernel. They need a Gpu::Scope.
#pragma once

#include <c10/util/Exception.h>

#include "targets/cuda/kernels/gpu.h"
#include "targets/ir/routines.h"

namespace ext::cuda {

size_t scratch_bytes_for(const Kernel& kernel);
void run_kernel(Gpu& gpu, Stream stream, const Kernel& kernel, const Bindings& bindings);

size_t scratch_bytes_for(const Sort& sort);
void run_routine(Gpu& gpu, Stream stream, const Sort& sort, std::byte* scratch);

inline size_t scratch_bytes_for(const RowSequence&) { return 0; }
void run_routine(Gpu& gpu, Stream stream, const RowSequence& sequence, std::byte* scratch);

inline size_t scratch_bytes_for(const Convolution&) { return 0; }
inline void run_routine(Gpu&, Stream, const Convolution&, std::byte*) {
  TORCH_INTERNAL_ASSERT(false, "The CUDA target does not convolve");
}

inline size_t scratch_bytes_for(const Matmul&) { return 0; }
inline void run_routine(Gpu& gpu, Stream stream, const Matmul& matmul, std::byte*) {
  gpu.multiply(stream, matmul);
}

}  // namespace ext::cuda
