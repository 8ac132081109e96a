// The inner loops of sliding windows. They are compiled once for each instruction set.
#pragma once

#include "targets/host/simd/product_kernels.h"

namespace ext::host {

// One element of a window. In a search for a place, the weight is what the tap adds to the place.
template <class T>
struct Term {
  int64_t at;
  T weight;
};

// Neighbouring windows. A term stands for `length` contiguous elements, from `at` times `step` on.
template <class T>
struct TermLists {
  const Term<T>* terms;
  const int64_t* starts;  // of each window's, and the end of the last
  int windows;
  int64_t length;
  int64_t step;
};

// Each window's results follow the last one's. Loops may write a register beyond them.
template <class T>
struct SlidingLoops {
  void (*add_up)(const TermLists<T>& lists, const T* from, T start, T* to);
  // Returns whether a result is -0.
  bool (*find_max)(const TermLists<T>& lists, const T* from, T* to);
  // `from_places` may be null, for zeros.
  void (*find_place)(const TermLists<T>& lists, const T* from, const T* from_places, T* to,
                     T* to_places);
  void (*widen_bytes)(T* to, const uint8_t* from, int64_t count);
};

struct SlidingKernels {
  SlidingLoops<float> floats;
  SlidingLoops<double> doubles;
  SlidingLoops<int32_t> ints;
  SlidingLoops<int64_t> longs;
};

namespace baseline {
extern const SlidingKernels kSlidingKernels;
}
namespace avx2 {
extern const SlidingKernels kSlidingKernels;
}
namespace avx512 {
extern const SlidingKernels kSlidingKernels;
}

// Of the same instruction set as tile_kernels().
const SlidingKernels& sliding_kernels();

}  // namespace ext::host
