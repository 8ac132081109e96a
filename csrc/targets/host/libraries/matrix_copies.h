// LAPACK works in place and by columns, so it gets copies.
#pragma once

#include <algorithm>
#include <cstring>

#include "targets/host/tiles/parallel.h"

namespace ext::host {

template <class T>
struct MatrixAt {
  const T* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

// Squares whose cache lines on both sides are used up together.
constexpr int64_t kCopiedSquare = 16;

template <class T>
void copy_by_columns(T* to, int64_t leading, const MatrixAt<T>& from) {
  const auto copy_strips = [&, from](int64_t begin, int64_t end) {
    for (int64_t left = begin * kCopiedSquare; left < end * kCopiedSquare; left += kCopiedSquare) {
      const int64_t right = std::min(left + kCopiedSquare, from.columns);
      const int64_t height = from.row_stride == 1 ? from.rows : kCopiedSquare;
      for (int64_t top = 0; top < from.rows; top += height) {
        const int64_t count = std::min(height, from.rows - top);
        for (int64_t column = left; column < right; ++column) {
          const T* source = from.data + top * from.row_stride + column * from.column_stride;
          T* const target = to + top + column * leading;
          if (from.row_stride == 1) {
            std::copy_n(source, count, target);
            continue;
          }
#pragma GCC unroll 4
          for (int64_t row = 0; row < count; ++row) {
            target[row] = source[row * from.row_stride];
          }
        }
      }
    }
  };
  parallel_for(ceil_div(from.columns, kCopiedSquare), 4 * kCopiedSquare * from.rows, copy_strips);
}

// Of a dense square matrix. The triangle that stays includes the diagonal.
template <class T>
void clear_other_triangle(T* matrix, int64_t order, bool keeps_upper) {
  for (int64_t column = 0; column < order; ++column) {
    T* const first = matrix + column * order;
    keeps_upper ? std::fill(first + column + 1, first + order, T())
                : std::fill(first, first + column, T());
  }
}

}  // namespace ext::host
