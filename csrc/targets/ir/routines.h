// Work that is not one kernel. It runs on whole arrays in memory.
#pragma once

#include <complex>
#include <span>
#include <variant>

#include "targets/ir/kernel.h"

namespace ext {

// Stably sorts each row of a contiguous [rows, length] array of keys, which it leaves as they are.
// Writes where the keys of the ranks from `first` on stood, as a contiguous [rows, count] array.
struct Sort {
  DType key_type;  // UInt32 or UInt64
  int bits;        // the higher ones are zero
  int64_t rows;
  int64_t length;
  int64_t first;
  int64_t count;
  const std::byte* keys = nullptr;
  int64_t* positions = nullptr;
};

// A batch of matrices. Either the rows or the columns are contiguous, and do not overlap.
struct Matrices {
  std::byte* memory;
  int64_t batch_stride;
  int64_t leading_stride;  // between rows, or between columns if transposed
  bool is_transposed;
};

// c = alpha a b + beta c, in floating point or complex. With a beta of 0, c is not read.
struct Matmul {
  DType dtype;
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrices a;
  Matrices b;
  Matrices c;  // not transposed
  std::complex<double> alpha;
  std::complex<double> beta;
  bool allow_tf32;
};

// Without memory, there is no such array.
struct Array {
  std::byte* memory = nullptr;
  Sizes sizes;
  Sizes strides;
};

// As ATen's, in floating point. Only for a target that convolves.
struct Convolution {
  struct Options {
    Sizes stride;
    Sizes padding;
    Sizes dilation;
    Sizes output_padding;
    int64_t groups;
    bool is_transposed;
  };
  struct Gradients {
    Array input;
    Array weight;
  };
  DType dtype;
  Options options;
  Array input;
  Array weight;
  Array bias;
  Array output;
  std::optional<Gradients> gradients;  // if any, they are written, and `output` holds its gradient
};

// Maps and reductions of rows that run in order, and whose iterations each divide into the same
// rows. What one writes for a row, the others touch for that row alone; so a row can pass through
// all of them at once.
//
// An array that only they use is local: its memory holds just Target::rows_in_flight rows, and each
// worker moves it so that its present rows fall on its own part.
struct RowSequence {
  PlannedKernel steps;
  int64_t rows;
};

// No size is 0.
struct Routine {
  std::variant<Sort, Matmul, Convolution, RowSequence> work;
};

}  // namespace ext
