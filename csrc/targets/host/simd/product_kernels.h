// The inner loops of products, convolutions and attention. They are compiled once for each
// instruction set, for float and double.
#pragma once

#include "targets/ir/program.h"

namespace ext::host {

// Rows of contiguous elements. Strides count elements.
template <class T>
struct Rows {
  T* data;
  int64_t stride;
};

// The same in any floating-point dtype, or Int8, which the loops widen in registers.
struct StoredRows {
  const std::byte* data;
  int64_t stride;
  DType dtype;
};

// Rows of 4-bit numbers, from the start of a group on; see Product.
struct NibbleRows {
  const uint8_t* data;
  int64_t stride;
  StoredRows scales;  // a row for each group
  int group_size;
};

// Memory that is needed soon. The microkernel asks for a few lines whenever it has done some steps.
struct CacheLines {
  const std::byte* const* next;
  const std::byte* const* end;
  int64_t at_a_time;
};

// c = x y, or c += x y. Each sum takes its terms in order, in runs of kDepthRun that are then added
// up in order. So its bits are the same whichever factor is x, and however the result is cut up.
template <class T>
struct Tiling {
  static constexpr int kDepthRun = 256;

  int rows;
  int columns;  // whole registers
  int depth;
  const T* x;  // its elements are broadcast one by one, so it can have any strides
  int64_t x_row_stride;
  int64_t x_depth_stride;
  Rows<const T> y;
  Rows<T> c;
  bool adds = false;
  bool x_is_cold = false;
  CacheLines* upcoming = nullptr;
};

// Some lanes of one register of a row of windows. They lie `Windowing::step` apart in the image.
struct Piece {
  int64_t from;  // where lane 0 would lie
  int32_t to;
  uint16_t lanes;
  bool is_first;  // of its register and tap
  int64_t tap;
};

// The pieces of several planes, which all have the same.
template <class T>
struct Windowing {
  const Piece* begin;
  const Piece* end;
  int step;  // 1 or 2
  Rows<const T> planes;
  int count;
};

// Neighbouring pixels with channels last, which have the same taps within the image.
template <class T>
struct PixelRun {
  struct Tap {
    const T* pixel;  // for the first of the run
    T* weights;
  };
  const Tap* taps;
  int tap_count;
  int64_t step;  // from one pixel's taps to the next one's
  int pixels;
  int channels;
};

// A block of attention's scores, with a row for each key and a lane for each query. Loops may write
// kSpareRows more.
template <class T>
struct Scores {
  static constexpr int kSpareRows = 4;

  T* data;
  int keys;
  int width;  // whole registers
};

// Where a loop writes rows, it pads them with zeros to whole registers. It reads no padding from an
// array in device memory.
template <class T>
struct ProductLoops {
  static constexpr int kFewRows = 4;

  int lanes;
  int tile_width;
  int terms_between_prefetches;  // at most
  void (*multiply)(const Tiling<T>& tiling);
  void (*widen)(Rows<T> to, StoredRows from, int rows, int columns);
  // Without padding.
  void (*copy)(Rows<T> to, Rows<const T> from, int rows, int columns);
  // `rows` and `columns` are those of `from`.
  void (*transpose)(Rows<T> to, Rows<const T> from, int rows, int columns);

  // For few padded rows of x. c += x w' for w of [columns, depth], and c += x w for [depth,
  // columns].
  void (*add_dots)(Rows<T> c, Rows<const T> x, StoredRows w, int rows, int columns, int depth);
  void (*add_multiples)(Rows<T> c, Rows<const T> x, StoredRows w, int rows, int columns, int depth);

  // These two take the pieces of one tap, and a row for each plane. The second adds up each
  // plane's windows times its row of factors.
  void (*copy_windows)(const Windowing<T>& windowing, Rows<T> to);
  void (*correlate_windows)(const Windowing<T>& windowing, Rows<const T> factors, Rows<T> sums);
  // Adds up all taps, each times its plane's weight. The pieces come register by register.
  void (*weigh_windows)(const Windowing<T>& windowing, Rows<const T> weights, Rows<T> to);
  // These two have a row for each pixel. The second adds the taps times the factors to the weights.
  void (*weigh_pixels)(const PixelRun<T>& run, Rows<T> to);
  void (*correlate_pixels)(const PixelRun<T>& run, Rows<const T> factors);

  // Scales, adds the mask if it has data, and hides a key's first `diagonal` + key lanes. Raises
  // `tops` to the largest scores.
  void (*adjust)(Scores<T> scores, T scale, Rows<const T> mask, int diagonal, T* tops);
  // Each score becomes exp(score - shift), and is added to its total.
  void (*exponentiate)(Scores<T> scores, const T* shifts, T* totals);
  // Multiplies by factors of the same shape, or with a stride of 0 by one row of them.
  void (*scale)(Scores<T> scores, Rows<const T> factors);
  // Each gradient becomes weight * (gradient - delta).
  void (*differentiate)(Scores<T> gradients, const T* weights, const T* deltas);
};

struct ProductKernels {
  ProductLoops<float> floats;
  ProductLoops<double> doubles;
  // As `widen` and `add_dots`.
  void (*widen_nibbles)(Rows<float> to, const NibbleRows& from, int rows, int columns);
  void (*add_nibble_dots)(Rows<float> c, Rows<const float> x, const NibbleRows& w, int rows,
                          int columns, int depth);
};

namespace baseline {
extern const ProductKernels kProductKernels;
}
namespace avx2 {
extern const ProductKernels kProductKernels;
}
namespace avx512 {
extern const ProductKernels kProductKernels;
}

// Of the same instruction set as tile_kernels().
const ProductKernels& product_kernels();

template <class T>
const ProductLoops<T>& product_loops() {
  if constexpr (sizeof(T) == sizeof(float)) {
    return product_kernels().floats;
  } else {
    return product_kernels().doubles;
  }
}

}  // namespace ext::host
