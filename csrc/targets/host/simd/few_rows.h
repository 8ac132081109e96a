// Products of a few rows with a large matrix, which is read once and where it lies.
#pragma once

#include "targets/host/simd/vector.h"

namespace ext::host::EXT_ISA {

// So many of the matrix's rows are read side by side, and as many after them are prefetched.
constexpr int kStreams = 4;

template <int kRows, int kColumns, class T, class Stored>
EXT_INLINE void add_dots_of(Rows<T> c, Rows<const T> x, Rows<const Stored> w, int depth) {
  constexpr int kLine = 64 / sizeof(Stored);
  Vector<T> sums[kRows][kColumns] = {};
  const auto step = [&](int at, int count) EXT_INLINE_LAMBDA {
    unrolled<kColumns>([&](auto column) EXT_INLINE_LAMBDA {
      const Vector<T> weights = load_first<T>(w.data + column * w.stride + at, count);
      unrolled<kRows>([&](auto row) EXT_INLINE_LAMBDA {
        sums[row][column] =
            multiply_add(load(x.data + row * x.stride + at), weights, sums[row][column]);
      });
    });
  };
  int at = 0;
  for (; at + kLine <= depth; at += kLine) {
    unrolled<kColumns>([&](auto column) EXT_INLINE_LAMBDA {
      __builtin_prefetch(w.data + (column + kStreams) * w.stride + at, 0, 2);
    });
#pragma GCC unroll 4
    for (int i = 0; i < kLine; i += kLanes<T>) {
      step(at + i, kLanes<T>);
    }
  }
  for (; at < depth; at += kLanes<T>) {
    step(at, depth - at);
  }
  unrolled<kRows>([&](auto row) EXT_INLINE_LAMBDA {
    unrolled<kColumns>([&](auto column) EXT_INLINE_LAMBDA {
      c.data[row * c.stride + column] += sum_of_lanes<T>(sums[row][column]);
    });
  });
}

template <class T>
void add_dots(Rows<T> c, Rows<const T> x, StoredRows w, int rows, int columns, int depth) {
  with_stored_type<T>(w, [&]<class Stored>(const Stored* weights) {
    with_count<ProductLoops<T>::kFewRows>(rows, [&](auto count) {
      constexpr int kColumns = count * kStreams < kRegisterCount - 4 ? kStreams : kStreams / 2;
      int column = 0;
      for (; column + kColumns <= columns; column += kColumns) {
        add_dots_of<count, kColumns, T, Stored>({c.data + column, c.stride}, x,
                                                {weights + column * w.stride, w.stride}, depth);
      }
      for (; column < columns; ++column) {
        add_dots_of<count, 1, T, Stored>({c.data + column, c.stride}, x,
                                         {weights + column * w.stride, w.stride}, depth);
      }
    });
  });
}

template <int kRows, int kSteps, class T, class Stored>
EXT_INLINE void add_multiples_of(Rows<T> c, Rows<const T> x, Rows<const Stored> w, int columns) {
  Vector<T> factors[kRows][kSteps];
  unrolled<kRows>([&](auto row) EXT_INLINE_LAMBDA {
    unrolled<kSteps>(
        [&](auto i) EXT_INLINE_LAMBDA { factors[row][i] = broadcast(x.data[row * x.stride + i]); });
  });
  const auto step = [&](int at, int count) EXT_INLINE_LAMBDA {
    Vector<T> sums[kRows] = {};
    unrolled<kSteps>([&](auto i) EXT_INLINE_LAMBDA {
      __builtin_prefetch(w.data + (i + kStreams) * w.stride + at, 0, 2);
      const Vector<T> weights = load_first<T>(w.data + i * w.stride + at, count);
      unrolled<kRows>([&](auto row) EXT_INLINE_LAMBDA {
        sums[row] = multiply_add(factors[row][i], weights, sums[row]);
      });
    });
    unrolled<kRows>([&](auto row) EXT_INLINE_LAMBDA {
      T* total = c.data + row * c.stride + at;
      store(total, load(total) + sums[row]);
    });
  };
  int at = 0;
  for (; at + kLanes<T> <= columns; at += kLanes<T>) {
    step(at, kLanes<T>);
  }
  if (at < columns) {
    step(at, columns - at);
  }
}

template <class T>
void add_multiples(Rows<T> c, Rows<const T> x, StoredRows w, int rows, int columns, int depth) {
  with_stored_type<T>(w, [&]<class Stored>(const Stored* weights) {
    with_count<ProductLoops<T>::kFewRows>(rows, [&](auto count) {
      int at = 0;
      for (; at + kStreams <= depth; at += kStreams) {
        add_multiples_of<count, kStreams, T, Stored>(c, {x.data + at, x.stride},
                                                     {weights + at * w.stride, w.stride}, columns);
      }
      for (; at < depth; ++at) {
        add_multiples_of<count, 1, T, Stored>(c, {x.data + at, x.stride},
                                              {weights + at * w.stride, w.stride}, columns);
      }
    });
  });
}

}  // namespace ext::host::EXT_ISA
