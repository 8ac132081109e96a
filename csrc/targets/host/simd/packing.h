// Brings a block of a matrix into the form that the microkernel reads.
#pragma once

#include "targets/host/simd/vector.h"

namespace ext::host::EXT_ISA {

template <class T>
void widen(Rows<T> to, StoredRows from, int rows, int columns) {
  with_stored_type<T>(from, [&](const auto* row) {
    constexpr int kRowsAhead = 4;
    for (T* copy = to.data; copy < to.data + rows * to.stride;
         copy += to.stride, row += from.stride) {
      for (int at = 0; at < columns; at += kLanes<T>) {
        __builtin_prefetch(row + kRowsAhead * from.stride + at, 0, 2);
        store(copy + at, load_first<T>(row + at, columns - at));
      }
    }
  });
}

template <class T>
void copy(Rows<T> to, Rows<const T> from, int rows, int columns) {
  const int whole = columns & -kLanes<T>;
  const unsigned rest = (1U << (columns - whole)) - 1;
  for (; rows > 0; --rows, to.data += to.stride, from.data += from.stride) {
    for (int at = 0; at < whole; at += kLanes<T>) {
      store(to.data + at, load(from.data + at));
    }
    if (rest != 0) {
      store_lanes(to.data + whole, load_lanes(from.data + whole, rest), rest);
    }
  }
}

template <class T, int kSize = kLanes<T> / 2>
EXT_INLINE void transpose_square(Vector<T> (&square)[kLanes<T>]) {
  unrolled<kLanes<T>>([&](auto row) EXT_INLINE_LAMBDA {
    if constexpr ((row & kSize) == 0) {
      exchange<kSize, T>(square[row], square[row + kSize]);
    }
  });
  if constexpr (kSize > 1) {
    transpose_square<T, kSize / 2>(square);
  }
}

template <class T>
EXT_INLINE void transpose_corner(Rows<T> to, Rows<const T> from, int rows, int columns) {
  Vector<T> square[kLanes<T>];
  unrolled<kLanes<T>>([&](auto row) EXT_INLINE_LAMBDA {
    __builtin_prefetch(from.data + (row + kLanes<T>)*from.stride, 0, 2);
    square[row] = row < rows ? load_first<T>(from.data + row * from.stride, columns) : Vector<T>{};
  });
  transpose_square<T>(square);
  unrolled<kLanes<T>>([&](auto column) EXT_INLINE_LAMBDA {
    if (column < columns) {
      store(to.data + column * to.stride, square[column]);
    }
  });
}

// Pointers that move keep the rows' addresses from crowding the registers.
template <class T>
EXT_INLINE void transpose_whole(Rows<T> to, Rows<const T> from) {
  Vector<T> square[kLanes<T>];
  const int64_t ahead = kLanes<T> * from.stride;
  unrolled<kLanes<T>>([&](auto row) EXT_INLINE_LAMBDA {
    __builtin_prefetch(from.data + ahead, 0, 2);
    square[row] = load(from.data);
    from.data += from.stride;
    asm("" : "+r"(from.data));
  });
  transpose_square<T>(square);
  unrolled<kLanes<T>>([&](auto column) EXT_INLINE_LAMBDA {
    store(to.data, square[column]);
    to.data += to.stride;
    asm("" : "+r"(to.data));
  });
}

template <class T>
void transpose(Rows<T> to, Rows<const T> from, int rows, int columns) {
  for (int top = 0; top < rows; top += kLanes<T>) {
    for (int left = 0; left < columns; left += kLanes<T>) {
      const Rows<T> corner{to.data + left * to.stride + top, to.stride};
      const Rows<const T> source{from.data + top * from.stride + left, from.stride};
      if (top + kLanes<T> <= rows && left + kLanes<T> <= columns) {
        transpose_whole(corner, source);
      } else {
        transpose_corner(corner, source, rows - top, columns - left);
      }
    }
  }
}

}  // namespace ext::host::EXT_ISA
