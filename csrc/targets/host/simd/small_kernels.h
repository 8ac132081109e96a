// Batches of small problems, one in each lane. They are compiled once for each instruction set.
#pragma once

#include <cstdint>

#include "math/short_fourier.h"

namespace ext::host {

// c = a b, where c is dense by rows.
struct SmallProducts {
  math::StridedMatrices left;
  math::StridedMatrices right;
  int rows;
  int columns;
  int depth;
  int64_t batch;
};

// Each takes the problems from `begin` up to `end`. Its `size` is their order or length.
struct SmallLoops {
  template <class Problems>
  using Loop = void (*)(const Problems& problems, int size, int64_t begin, int64_t end);

  int lanes;
  Loop<math::SmallProblems> lu;
  Loop<math::SmallProblems> solve;
  Loop<math::SmallProblems> cholesky;
  Loop<math::SmallProblems> eigh;
  Loop<math::ShortSignals> fourier;
  // `sums` begins with the product at `begin`.
  void (*multiply)(const SmallProducts& products, void* sums, int64_t begin, int64_t end);
};

struct SmallKernels {
  SmallLoops floats;
  SmallLoops doubles;
};

namespace baseline {
extern const SmallKernels kSmallKernels;
}
namespace avx2 {
extern const SmallKernels kSmallKernels;
}
namespace avx512 {
extern const SmallKernels kSmallKernels;
}

// Of the same instruction set as tile_kernels().
const SmallKernels& small_kernels();

}  // namespace ext::host
