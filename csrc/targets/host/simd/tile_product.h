// The microkernel: a tile of sums that stays in registers.
#pragma once

#include "targets/host/simd/vector.h"

namespace ext::host::EXT_ISA {

// With 32 registers 6 by 4, or 8 by 3 or fewer; with 16, 6 by 2 or 8 by 1. More rows than a cache
// has ways would evict one another.
constexpr int kMostVectors = kRegisterCount / 8;
constexpr int rows_for(int vectors) { return vectors == kMostVectors ? 6 : 8; }

template <class T>
constexpr int kStepsInALine = 64 / sizeof(T);
template <class T>
constexpr int kTermsBetweenPrefetches =
    rows_for(kMostVectors) * kMostVectors * kLanes<T> * kStepsInALine<T>;

template <class T>
struct Tile {
  const T* x;
  const T* y;
  T* c;
  int depth;
  bool adds;
  int64_t ahead;  // from a row of x to the one that is prefetched
};

template <class T, int kRows, int kVectors>
[[gnu::noinline]] void multiply_tile(const Tiling<T>& tiling, const Tile<T>& tile) {
  constexpr int kStepsAhead = 8;
  const int64_t x_step = tiling.x_depth_stride;
  const int64_t y_step = tiling.y.stride;
  const int64_t y_ahead = kStepsAhead * y_step;
  const T* rows[kRows];
  Vector<T> sums[kRows][kVectors] = {};
  unrolled<kRows>([&](auto row)
                      EXT_INLINE_LAMBDA { rows[row] = tile.x + row * tiling.x_row_stride; });
  const T* y = tile.y;
  int64_t at = 0;
  const auto step = [&]() EXT_INLINE_LAMBDA {
    Vector<T> factors[kVectors];
    const T* ahead = y + y_ahead;
    asm("" : "+r"(ahead));  // or GCC would keep a register for each offset from it
    unrolled<kVectors>([&](auto i) EXT_INLINE_LAMBDA {
      factors[i] = load(y + i * kLanes<T>);
      if constexpr (kVectors > 1 && i * sizeof(Vector<T>) % 64 == 0) {
        __builtin_prefetch(ahead + i * kLanes<T>);
      }
    });
    unrolled<kRows>([&](auto row) EXT_INLINE_LAMBDA {
      const Vector<T> x = broadcast(rows[row][at]);
      unrolled<kVectors>([&](auto i) EXT_INLINE_LAMBDA {
        sums[row][i] = multiply_add(x, factors[i], sums[row][i]);
      });
    });
    y += y_step;
    at += x_step;
  };
  int left = tile.depth;
  for (; left >= kStepsInALine<T>; left -= kStepsInALine<T>) {
    if (tile.ahead != 0) {
      const int64_t ahead = at + tile.ahead;
      unrolled<kRows>([&](auto row)
                          EXT_INLINE_LAMBDA { __builtin_prefetch(rows[row] + ahead, 0, 2); });
    }
    if (CacheLines* lines = tiling.upcoming) {
      for (int64_t i = lines->at_a_time; i > 0 && lines->next != lines->end; --i) {
        __builtin_prefetch(*lines->next++, 0, 2);
      }
    }
    if constexpr (kVectors == 1) {
      // An element of x that is used once is read by the multiplication itself, which is one
      // instruction only at a constant offset.
      if (x_step == 1) {
        const T* lines[kRows];
        unrolled<kRows>([&](auto row) EXT_INLINE_LAMBDA {
          const T* line = rows[row] + at;
          asm("" : "+r"(line));
          lines[row] = line;
        });
        unrolled<kStepsInALine<T>>([&](auto i) EXT_INLINE_LAMBDA {
          const Vector<T> factor = load(y);
          unrolled<kRows>([&](auto row) EXT_INLINE_LAMBDA {
            sums[row][0] = multiply_add(broadcast(lines[row][i]), factor, sums[row][0]);
          });
          y += y_step;
        });
        at += kStepsInALine<T>;
        continue;
      }
    }
    const T* const end = y + kStepsInALine<T> * y_step;
#pragma GCC unroll 1
    while (y != end) {
      step();
    }
  }
#pragma GCC unroll 1
  for (; left > 0; --left) {
    step();
  }
  T* c = tile.c;
  const int64_t c_stride = tiling.c.stride;
  const bool adds = tile.adds;
  unrolled<kRows>([&](auto row) EXT_INLINE_LAMBDA {
    unrolled<kVectors>([&](auto i) EXT_INLINE_LAMBDA {
      store(c + i * kLanes<T>, adds ? load(c + i * kLanes<T>) + sums[row][i] : sums[row][i]);
    });
    c += c_stride;
  });
}

template <class T>
void multiply(const Tiling<T>& tiling) {
  const int vectors = tiling.columns / kLanes<T>;
  // Tiles of nearly equal width, as a narrow one is slow.
  const int across = (vectors + kMostVectors - 1) / kMostVectors;
  const int narrowest = vectors / across;
  const int wider = vectors % across;
  const int height = rows_for(narrowest + (wider > 0 ? 1 : 0));
  for (int top = 0; top < tiling.rows; top += height) {
    for (int first = 0; first < tiling.depth; first += Tiling<T>::kDepthRun) {
      Tile<T> tile{tiling.x + top * tiling.x_row_stride + first * tiling.x_depth_stride,
                   tiling.y.data + first * tiling.y.stride,
                   tiling.c.data + top * tiling.c.stride,
                   at_most(tiling.depth - first, Tiling<T>::kDepthRun),
                   tiling.adds || first > 0,
                   tiling.x_is_cold ? height * tiling.x_row_stride : 0};
      for (int column = 0; column < across; ++column) {
        const int width = narrowest + (column < wider ? 1 : 0);
        with_count<kMostVectors>(width, [&](auto each_row) EXT_INLINE_LAMBDA {
          constexpr int kVectors = each_row;
          with_count<rows_for(kVectors)>(
              at_most(tiling.rows - top, height),
              [&](auto rows) EXT_INLINE_LAMBDA { multiply_tile<T, rows, kVectors>(tiling, tile); });
        });
        tile.y += width * kLanes<T>;
        tile.c += width * kLanes<T>;
        tile.ahead = 0;
      }
    }
  }
}

}  // namespace ext::host::EXT_ISA
