// The inner loops of bags. They are compiled once for each instruction set.
#pragma once

#include "targets/host/simd/product_kernels.h"
#include "targets/ir/kinds.h"

namespace ext::host {

// Neighbouring bags, in neighbouring planes of the table. Null stands for an array that is left
// out.
template <class T>
struct BagBlock {
  // With an `inner` of 1, so many planes share the work of finding an entry.
  static constexpr int kMostPlanes = 4;

  const Bags& shape;
  StoredRows table;  // a row for each plane
  int planes;
  const int64_t* picks;
  const T* weights;
  const int64_t* begins;
  const int64_t* ends;
  int64_t first;  // among the bags of all the batch
  int count;
};

// They may write a register beyond a plane's outcomes.
struct BagKernels {
  void (*floats)(const BagBlock<float>& block, Rows<float> outcomes);
  void (*doubles)(const BagBlock<double>& block, Rows<double> outcomes);
};

namespace baseline {
extern const BagKernels kBagKernels;
}
namespace avx2 {
extern const BagKernels kBagKernels;
}
namespace avx512 {
extern const BagKernels kBagKernels;
}

// Of the same instruction set as tile_kernels().
const BagKernels& bag_kernels();

}  // namespace ext::host
