// What products, convolutions, sliding windows and attention have in common.
#pragma once

#include "targets/cuda/kernels/kernel_kinds.h"
#include "targets/ir/landing.h"

namespace ext::cuda {

// Matrices whose batch has any layout.
struct Batch {
  Matrices first;
  Layout starts;

  // One of the kernel's arrays, from a row on.
  static Batch of(const BoundKernel& bound, int array, int64_t first_row = 0);
  // Matrices of contiguous rows, one right after the other.
  static Batch dense(std::byte* memory, int64_t count, int64_t rows, int64_t columns);
  // The matrices of a box within `shape`, which splits the batch's dimensions further.
  Batch part(const Sizes& shape, int64_t from, int64_t count, DType dtype) const;
  Batch transposed() const {
    return {{first.memory, first.column_stride, first.row_stride}, starts};
  }
};

// `gemm` has all but its matrices and its batch. It takes one call for the batch's longest
// dimension.
void multiply(Queue& queue, Gemm gemm, const Batch& a, const Batch& b, const Batch& c);

void add_divisors(Launch& launch, auto... sizes) {
  (write_divisor(launch.words, sizes, /*wide_indices=*/true), ...);
}

// A WindowAxis of device/windows.cuh.
inline void add_axis(Launch& launch, const Convolution::Axis& axis, bool wide_indices = true) {
  for (const int64_t size : {axis.wide, axis.narrow, axis.taps, axis.stride}) {
    write_divisor(launch.words, size, wide_indices);
  }
  launch.add(axis.padding, axis.dilation);
}

// Runs the body over the sums, once they are in their place.
void finish(Queue& queue, Landing& landing);

}  // namespace ext::cuda
