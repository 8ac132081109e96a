// Batches of small problems. A thread takes one, and keeps it in registers.
#pragma once

#include "math/short_fourier.h"
#include "targets/cuda/device/numbers.cuh"

namespace ext::cuda {

// The Lanes of math/small_matrices.h.
template <class T>
struct ThreadLane {
  using Element = T;
  using Number = T;

  Index matrix;

  static EXT_INLINE bool any(bool condition) { return condition; }

  template <class Stored = T>
  EXT_INLINE void load(T* to, const StridedMatrices& matrices, int rows, Index first_column,
                       int columns) const {
    const Stored* const from = static_cast<const Stored*>(matrices.data) +
                               matrix * matrices.batch_stride +
                               first_column * matrices.column_stride;
    EXT_SMALL_LOOP(int j = 0; j < columns; ++j) {
      EXT_SMALL_LOOP(int i = 0; i < rows; ++i) {
        to[i + j * rows] = T(from[i * matrices.row_stride + j * matrices.column_stride]);
      }
    }
  }

  EXT_INLINE void load_integers(T* to, const StridedMatrices& vectors, int count) const {
    load<Int32>(to, vectors, count, 0, 1);
  }

  template <class Stored = T>
  EXT_INLINE void store(void* array, Index size, Index first, const T* from, int count) const {
    EXT_SMALL_LOOP(int i = 0; i < count; ++i) {
      static_cast<Stored*>(array)[matrix * size + first + i] = Stored(from[i]);
    }
  }

  EXT_INLINE void store_integers(Int32* array, const T* from, int count) const {
    store<Int32>(array, count, 0, from, count);
  }
};

template <class T, int kSize, class Problems = SmallProblems>
struct SmallArguments {
  Problems problems;
};

#define EXT_SMALL_STEP(name, kernel)                                               \
  template <class T, int kSize, class Problems>                                    \
  EXT_INLINE void name(const SmallArguments<T, kSize, Problems>& arguments) {      \
    if (const Index matrix = thread_number(); matrix < arguments.problems.batch) { \
      kernel(ThreadLane<T>{matrix}, arguments.problems, kSize);                    \
    }                                                                              \
  }

EXT_SMALL_STEP(lu, small_lu)
EXT_SMALL_STEP(cholesky, small_cholesky)
EXT_SMALL_STEP(eigh, small_eigh)
EXT_SMALL_STEP(fourier, short_fourier)

// A thread takes one column of the sides.
template <class T, int kSize>
EXT_INLINE void solve(const SmallArguments<T, kSize>& arguments) {
  const SmallProblems& problems = arguments.problems;
  const Index matrix = thread_number() / problems.columns;
  const Index column = thread_number() - matrix * problems.columns;
  if (matrix < problems.batch) {
    small_solve<1>(ThreadLane<T>{matrix}, problems, kSize, column, column + 1);
  }
}

template <class T>
struct ProductArguments {
  Int64 threads;
  Divisor columns;
  Divisor rows;
  Int64 depth;
  StridedMatrices left;
  StridedMatrices right;
  T* sums;
};

// A thread makes one sum, so that neighbours touch neighbouring memory.
template <class T>
EXT_INLINE void multiply(const ProductArguments<T>& arguments) {
  const auto& [threads, columns, rows, depth, left, right, sums] = arguments;
  Index matrix = thread_number();
  if (matrix >= threads) {
    return;
  }
  const Index column = split_off(matrix, columns);
  const Index row = split_off(matrix, rows);
  const T* a =
      static_cast<const T*>(left.data) + matrix * left.batch_stride + row * left.row_stride;
  const T* b = static_cast<const T*>(right.data) + matrix * right.batch_stride +
               column * right.column_stride;
  T sum = 0;
  for (int k = 0; k < int(depth); ++k) {
    sum = fma(a[k * left.column_stride], b[k * right.row_stride], sum);
  }
  sums[thread_number()] = sum;
}

}  // namespace ext::cuda
