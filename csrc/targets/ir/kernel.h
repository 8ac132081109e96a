// One launch: a program over an iteration, and what its kind does besides.
#pragma once

#include <c10/util/FunctionRef.h>

#include <cstddef>
#include <span>
#include <vector>

#include "targets/ir/kinds.h"

namespace ext {

// An array that a kernel takes whole. A dense one is just its access. In a batch of matrices, the
// access has the first element of each, and spans the rest. Then one of the two strides is 1, and
// rows do not overlap.
struct Array {
  Access access{Access::kNoBuffer};  // without a buffer, it is left out
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  bool is_written = false;

  bool exists() const { return access.buffer != Access::kNoBuffer; }
  // Of a batch that has only one.
  int64_t batch_stride() const {
    return access.layout.dims().empty() ? 0 : access.layout.dims()[0].stride;
  }
};

struct Kernel {
  int64_t numel = 0;  // never 0 in a launch
  Program body;
  Kind kind;
  std::vector<Array> arrays;
  std::vector<uint64_t> numbers;  // arguments, like a program's constants

  // Null for another kind.
  template <class Wanted>
  const Wanted* as() const {
    return std::get_if<Wanted>(&kind);
  }
  // Null unless it is a reduction or a scan.
  Folding* folding() {
    Folding* reduction = std::get_if<Reduction>(&kind);
    return reduction != nullptr ? reduction : std::get_if<Scan>(&kind);
  }
  const Folding* folding() const { return const_cast<Kernel*>(this)->folding(); }
  // The positions of the program that stores its results.
  int64_t results() const {
    const auto* reduction = as<Reduction>();
    return reduction != nullptr ? reduction->slabs.outer * reduction->slabs.inner : numel;
  }
};

// The dtype of the sums that a body gets from its kernel's arrays.
DType sum_dtype(const Kernel& kernel);

// Roughly how many multiplications it takes as long as. Only for the kinds with arrays.
int64_t effort_of(const Kernel& kernel);

// What a kernel is launched on.
struct Bindings {
  c10::SmallVector<std::byte*, 8> memory;  // by Access::buffer
  int64_t* faults = nullptr;               // pinned; what Raise writes to
  std::byte* scratch = nullptr;            // as much as the target asked for
  bool wide_indices = false;               // whether a position or an offset needs 64 bits
  // Empty outside a row sequence; see Job. By Access::buffer, and 0 for an array that is whole.
  c10::SmallVector<int64_t, 8> local_row_bytes;
  // More scratch, for a library that tells its needs late. It may throw, so only a kernel that can
  // be run again asks for any.
  c10::function_ref<std::byte*(size_t bytes)> take_scratch;

  int64_t row_bytes(const Access& access) const {
    return local_row_bytes.empty() || access.buffer == Access::kNoBuffer
               ? 0
               : local_row_bytes[access.buffer];
  }

  std::byte* address(const Access& access) const {
    return memory[access.buffer] + access.offset * size_of(access.dtype);
  }
};

struct BoundKernel {
  const Kernel* kernel;
  Bindings bindings;

  std::byte* address_of(int array) const { return bindings.address(kernel->arrays[array].access); }
};

// What one launch runs: a kernel, or a row sequence.
//
// That is maps and reductions of rows that run in order, and whose iterations each divide into the
// same rows. What one writes for a row, the others touch for that row alone; so a row can pass
// through all of them at once. An array that only they use is local: its memory holds just
// Target::rows_in_flight rows, and each worker moves it so that its present rows fall on its own
// part.
struct Job {
  std::span<const BoundKernel> steps;
  int64_t rows = 1;

  bool is_sequence() const { return steps.size() > 1; }
};

}  // namespace ext
