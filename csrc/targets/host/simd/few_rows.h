// Products of a few rows with a large matrix, which is read once and where it lies.
#pragma once

#include "targets/host/simd/vector.h"

namespace ext::host::EXT_ISA {

// So many of the matrix's rows are read side by side, and as many after them are prefetched.
constexpr int kStreams = 4;

// A Xeon reads memory faster in more streams, each on pages of its own, that are prefetched only a
// little ahead and into the nearest cache. The sums have the same bits either way.
EXT_INLINE bool prefers_far_streams() {
#ifdef __x86_64__
  return __builtin_cpu_is("intel") != 0;
#else
  return false;
#endif
}
constexpr int kBytesAhead = 512;

template <class Visit>
EXT_INLINE void with_stream_kind(Visit visit) {
  prefers_far_streams() ? visit(std::true_type()) : visit(std::false_type());
}

// Neighbouring rows of `w` have their sums `gap` apart in `c`.
template <int kRows, int kColumns, bool kIsFar, class T, class Stored>
EXT_INLINE void add_dots_of(Rows<T> c, int gap, Rows<const T> x, Rows<const Stored> w, int depth) {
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
      const int64_t ahead = kIsFar ? kBytesAhead / sizeof(Stored) : kStreams * w.stride;
      __builtin_prefetch(w.data + column * w.stride + at + ahead, 0, kIsFar ? 3 : 2);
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
      c.data[row * c.stride + column * gap] += sum_of_lanes<T>(sums[row][column]);
    });
  });
}

// As many as leave a register for each sum.
constexpr int streams_for(int rows, int most) {
  return rows * most < kRegisterCount - 4 ? most : streams_for(rows, most / 2);
}

template <class T>
void add_dots(Rows<T> c, Rows<const T> x, StoredRows w, int rows, int columns, int depth) {
  with_stored_type<T>(w, [&]<class Stored>(const Stored* weights) {
    with_count<ProductLoops<T>::kFewRows>(rows, [&](auto count) {
      with_stream_kind([&](auto is_far) EXT_INLINE_LAMBDA {
        constexpr int kColumns = streams_for(count, is_far ? 2 * kStreams : kStreams);
        const int passes = columns / kColumns;
        const int gap = is_far ? passes : 1;
        for (int pass = 0; pass < passes; ++pass) {
          const int column = is_far ? pass : pass * kColumns;
          add_dots_of<count, kColumns, is_far, T, Stored>(
              {c.data + column, c.stride}, gap, x, {weights + column * w.stride, gap * w.stride},
              depth);
        }
        for (int column = passes * kColumns; column < columns; ++column) {
          add_dots_of<count, 1, is_far, T, Stored>({c.data + column, c.stride}, 1, x,
                                                   {weights + column * w.stride, w.stride}, depth);
        }
      });
    });
  });
}

template <int kRows, int kSteps, bool kIsFar, class T, class Stored>
EXT_INLINE void add_multiples_of(Rows<T> c, Rows<const T> x, Rows<const Stored> w, int columns) {
  Vector<T> factors[kRows][kSteps];
  unrolled<kRows>([&](auto row) EXT_INLINE_LAMBDA {
    unrolled<kSteps>(
        [&](auto i) EXT_INLINE_LAMBDA { factors[row][i] = broadcast(x.data[row * x.stride + i]); });
  });
  const auto step = [&](int at, int count) EXT_INLINE_LAMBDA {
    Vector<T> sums[kRows] = {};
    unrolled<kSteps>([&](auto i) EXT_INLINE_LAMBDA {
      __builtin_prefetch(w.data + (i + kStreams) * w.stride + at, 0, kIsFar ? 3 : 2);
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
      with_stream_kind([&](auto is_far) EXT_INLINE_LAMBDA {
        int at = 0;
        for (; at + kStreams <= depth; at += kStreams) {
          add_multiples_of<count, kStreams, is_far, T, Stored>(
              c, {x.data + at, x.stride}, {weights + at * w.stride, w.stride}, columns);
        }
        for (; at < depth; ++at) {
          add_multiples_of<count, 1, is_far, T, Stored>(
              c, {x.data + at, x.stride}, {weights + at * w.stride, w.stride}, columns);
        }
      });
    });
  });
}

}  // namespace ext::host::EXT_ISA
