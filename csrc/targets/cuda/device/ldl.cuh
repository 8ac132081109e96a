// Bunch and Kaufman's factorization from the lower triangle, stored as LAPACK stores it, and its
// solve. cuSOLVER has neither for Hermitian matrices.
#pragma once

#include "math/small_matrices.h"
#include "targets/cuda/device/numbers.cuh"

namespace ext::cuda {

template <class T>
struct LdlArguments {
  Int64 batch;
  Int64 order;
  Int64 is_hermitian;
  StridedMatrices factors;  // by columns
  StridedMatrices pivots;
  Int32* info;
  T* sides;  // dense
  Int64 columns;
};

template <class T>
struct Ldl {
  T* a;
  Int32* pivots;
  Index leading;
  Index n;
  bool is_hermitian;

  EXT_INLINE Ldl(const LdlArguments<T>& arguments, Index matrix)
      : a(static_cast<T*>(const_cast<void*>(arguments.factors.data)) +
          matrix * arguments.factors.batch_stride),
        pivots(static_cast<Int32*>(const_cast<void*>(arguments.pivots.data)) +
               matrix * arguments.pivots.batch_stride),
        leading(arguments.factors.column_stride),
        n(arguments.order),
        is_hermitian(arguments.is_hermitian != 0) {}

  EXT_INLINE T& lower(Index i, Index j) const { return a[i + j * leading]; }
  EXT_INLINE T mirrored(T x) const { return conjugate_if(is_hermitian, x); }
  EXT_INLINE T diagonal(Index i) const { return real_if(is_hermitian, lower(i, i)); }
  // Off the diagonal.
  EXT_INLINE T get(Index i, Index j) const { return i > j ? lower(i, j) : mirrored(lower(j, i)); }
  EXT_INLINE void set(Index i, Index j, T x) const {
    (i > j ? lower(i, j) : lower(j, i)) = i > j ? x : mirrored(x);
  }

  // Divides (x, y) by the block of two rows at k: as a row from the right, or else as a column.
  EXT_INLINE void divide_by_block(Index k, bool is_row, T& x, T& y) const {
    const T below = lower(k + 1, k);
    const T first_link = is_row ? below : mirrored(below);
    const T second_link = is_row ? mirrored(below) : below;
    const T first = diagonal(k) / first_link;
    const T second = diagonal(k + 1) / second_link;
    const T determinant = first * second - T(1);
    const T scaled_x = x / first_link;
    const T scaled_y = y / second_link;
    x = (second * scaled_x - scaled_y) / determinant;
    y = (first * scaled_y - scaled_x) / determinant;
  }

  struct Pivot {
    Index row;
    Index width;
    bool is_zero;
  };

  EXT_INLINE Pivot choose_pivot(Index k) const {
    using Size = decltype(taxicab_size(T()));
    constexpr Size kBalance = 0.6403882032022076;  // (1 + sqrt(17)) / 8
    const Size own = taxicab_size(diagonal(k));
    Size in_column = 0;
    Index rival = k;
    for (Index i = k + 1; i < n; ++i) {
      if (const Size size = taxicab_size(lower(i, k)); size > in_column) {
        in_column = size;
        rival = i;
      }
    }
    if (is_nan(own) || own >= kBalance * in_column) {
      return {k, 1, !(own > 0)};
    }
    Size in_row = 0;
    for (Index j = k; j < n; ++j) {
      if (j != rival) {
        in_row = max(in_row, taxicab_size(get(rival, j)));
      }
    }
    if (own >= kBalance * in_column * (in_column / in_row)) {
      return {k, 1, false};
    }
    return {rival, taxicab_size(diagonal(rival)) >= kBalance * in_row ? 1 : 2, false};
  }

  // Of rows and columns p < q, in what is left from k on.
  EXT_INLINE void swap_in_block(Index k, Index p, Index q) const {
    for (Index i = k + threadIdx.x; i < n; i += kThreads) {
      if (i == p) {
        swap_if(true, lower(p, p), lower(q, q));
        lower(q, p) = mirrored(lower(q, p));
      } else if (i != q) {
        const T first = get(i, p);
        set(i, p, get(i, q));
        set(i, q, first);
      }
    }
  }

  // A thread takes whole rows. The multiples replace the pivot's columns once all have read those.
  EXT_INLINE void eliminate_in_block(Index k, Index width, bool stores_multiples) const {
    for (Index i = k + width + threadIdx.x; i < n; i += kThreads) {
      T x = lower(i, k);
      T y = lower(i, k + width - 1);
      if (width == 2) {
        divide_by_block(k, true, x, y);
      } else {
        x = y = x / diagonal(k);
      }
      if (stores_multiples) {
        lower(i, k) = x;
        lower(i, k + width - 1) = y;
        continue;
      }
      for (Index j = k + width; j <= i; ++j) {
        const T rest = lower(i, j) - x * mirrored(lower(j, k));
        lower(i, j) = width == 2 ? rest - y * mirrored(lower(j, k + 1)) : rest;
      }
    }
  }
};

// A block takes one matrix. Each of its threads chooses the same pivots.
template <class T>
EXT_INLINE void factor(const LdlArguments<T>& arguments) {
  const Ldl<T> ldl(arguments, blockIdx.x);
  Int32 info = 0;
  for (Index k = 0; k < ldl.n;) {
    const auto [row, width, is_zero] = ldl.choose_pivot(k);
    const Index last = k + width - 1;
    info = info == 0 && is_zero ? k + 1 : info;
    __syncthreads();
    if (row != last) {
      ldl.swap_in_block(k, last, row);
    }
    __syncthreads();
    if (!is_zero) {
      ldl.eliminate_in_block(k, width, false);
    }
    __syncthreads();
    if (!is_zero) {
      ldl.eliminate_in_block(k, width, true);
    }
    if (threadIdx.x == 0) {
      ldl.pivots[k] = ldl.pivots[last] = width == 1 ? row + 1 : -(row + 1);
    }
    k += width;
  }
  __syncthreads();
  for (Index i = threadIdx.x; i < ldl.n; i += kThreads) {
    ldl.lower(i, i) = ldl.diagonal(i);
  }
  if (threadIdx.x == 0) {
    arguments.info[blockIdx.x] = info;
  }
}

// A thread takes one column of the sides.
template <class T>
EXT_INLINE void solve(const LdlArguments<T>& arguments) {
  const Index column = thread_number();
  if (column >= arguments.batch * arguments.columns) {
    return;
  }
  const Ldl<T> ldl(arguments, column / arguments.columns);
  const Index n = ldl.n;
  T* const x = arguments.sides + column * n;
  for (Index k = 0; k < n;) {
    const Index last = ldl.pivots[k] > 0 ? k : k + 1;
    if (last > k && (last == n || ldl.pivots[last] > 0)) {
      for (Index i = 0; i < n; ++i) {
        x[i] = T(from_bits<Float32>(0x7fc00000U));
      }
      return;
    }
    swap_if(true, x[last], x[abs(ldl.pivots[k]) - 1]);
    for (Index j = k; j <= last; ++j) {
      for (Index i = last + 1; i < n; ++i) {
        x[i] = x[i] - ldl.lower(i, j) * x[j];
      }
    }
    if (last > k) {
      ldl.divide_by_block(k, false, x[k], x[last]);
    } else {
      x[k] = x[k] / ldl.diagonal(k);
    }
    k = last + 1;
  }
  for (Index last = n - 1; last >= 0;) {
    const Index k = ldl.pivots[last] > 0 ? last : last - 1;
    for (Index j = k; j <= last; ++j) {
      for (Index i = last + 1; i < n; ++i) {
        x[j] = x[j] - ldl.mirrored(ldl.lower(i, j)) * x[i];
      }
    }
    swap_if(true, x[last], x[abs(ldl.pivots[last]) - 1]);
    last = k - 1;
  }
}

}  // namespace ext::cuda
