// Linear algebra for batches of small real matrices, without a branch that depends on the data. A
// GPU's thread takes one matrix, and the host one for each lane of a pack.
//
// `Lanes` moves them between memory and arrays of its Number, where they lie by columns:
//   load(to, matrices, rows, first_column, columns), and load_integers(to, vectors, count)
//   store(array, size_of_each, first, from, count), and store_integers(array, from, count)
//   any(condition), of the matrices that it holds
// Pivots and failures are counted from 1, in Numbers.
#pragma once

#include "math/scalar.h"

// On a GPU the sizes are constants, so that the arrays stay in registers.
#ifdef __CUDACC_RTC__
#define EXT_SMALL_LOOP _Pragma("unroll") for
#else
#define EXT_SMALL_LOOP for
#endif

namespace ext::math {

constexpr int kSmallOrder = 8;
constexpr int kSmallEigenOrder = 3;

struct StridedMatrices {
  const void* data;
  Int64 batch_stride;
  Int64 row_stride;
  Int64 column_stride;
};

// The strides of the matrix already say whether it is transposed.
struct SmallProblems {
  StridedMatrices matrix;
  StridedMatrices sides;
  StridedMatrices pivots;
  void* result;
  void* values;
  Int32* info;
  Int64 batch;
  Int64 columns;  // of the sides
  Int64 is_upper;
  Int64 is_unit;
  Int64 is_transposed;
  Int64 swaps_rows;
};

template <class Condition, class T>
EXT_INLINE void swap_if(Condition condition, T& a, T& b) {
  const T first = a;
  a = select(condition, b, first);
  b = select(condition, first, b);
}

template <class Lanes>
EXT_INLINE void small_lu(const Lanes& lanes, const SmallProblems& problems, int n) {
  using T = Lanes::Number;
  T a[kSmallOrder * kSmallOrder];
  T pivots[kSmallOrder];
  T info = T(0);
  lanes.load(a, problems.matrix, n, 0, n);
  EXT_SMALL_LOOP(int k = 0; k < n; ++k) {
    T* const column = a + k * n;
    T place = T(k + 1);
    if (problems.swaps_rows != 0) {
      T largest = abs(column[k]);
      EXT_SMALL_LOOP(int i = k + 1; i < n; ++i) {
        const auto is_larger = abs(column[i]) > largest;
        largest = select(is_larger, abs(column[i]), largest);
        place = select(is_larger, T(i + 1), place);
      }
      EXT_SMALL_LOOP(int i = k + 1; i < n; ++i) {
        const auto is_chosen = place == T(i + 1);
        EXT_SMALL_LOOP(int j = 0; j < n; ++j) { swap_if(is_chosen, a[k + j * n], a[i + j * n]); }
      }
    }
    pivots[k] = place;
    const auto is_zero = column[k] == T(0);
    info = select(is_zero & (info == T(0)), T(k + 1), info);
    const T divisor = select(is_zero, T(1), column[k]);
    EXT_SMALL_LOOP(int i = k + 1; i < n; ++i) {
      const T multiple = column[i] / divisor;
      column[i] = multiple;
      EXT_SMALL_LOOP(int j = k + 1; j < n; ++j) {
        a[i + j * n] = a[i + j * n] - multiple * a[k + j * n];
      }
    }
  }
  lanes.store(problems.result, n * n, 0, a, n * n);
  lanes.store_integers(static_cast<Int32*>(problems.values), pivots, n);
  lanes.store_integers(problems.info, &info, 1);
}

template <bool kIsUpper, class T>
EXT_INLINE void substitute(const T* a, T* x, int n, bool is_unit) {
  EXT_SMALL_LOOP(int step = 0; step < n; ++step) {
    const int i = kIsUpper ? n - 1 - step : step;
    T rest = x[i];
    EXT_SMALL_LOOP(int earlier = 0; earlier < step; ++earlier) {
      const int j = kIsUpper ? n - 1 - earlier : earlier;
      rest = rest - a[i + j * n] * x[j];
    }
    x[i] = is_unit ? rest : rest / a[i + i * n];
  }
}

template <bool kUndoes, class T>
EXT_INLINE void swap_rows(const T* pivots, bool may_point_up, T* x, int n) {
  EXT_SMALL_LOOP(int step = 0; step < n; ++step) {
    const int k = kUndoes ? n - 1 - step : step;
    T moved = x[k];
    EXT_SMALL_LOOP(int i = 0; i < n; ++i) {
      if (i > k || (i < k && may_point_up)) {
        swap_if(pivots[k] == T(i + 1), moved, x[i]);
      }
    }
    x[k] = moved;
  }
}

// With pivots the matrix holds LU's factors, and else one triangle. It takes the sides from column
// `first` up to `end`, kAtOnce at a time.
template <int kAtOnce, class Lanes>
EXT_INLINE void small_solve(const Lanes& lanes, const SmallProblems& problems, int n, Int64 first,
                            Int64 end) {
  using T = Lanes::Number;
  T a[kSmallOrder * kSmallOrder];
  T pivots[kSmallOrder];
  T sides[kSmallOrder * kAtOnce];
  const bool is_lu = problems.pivots.data != nullptr;
  const bool is_transposed = problems.is_transposed != 0;
  lanes.load(a, problems.matrix, n, 0, n);
  bool may_point_up = false;  // only pivots that no factorization made do
  if (is_lu) {
    lanes.load_integers(pivots, problems.pivots, n);
    auto points_up = pivots[0] < T(1);
    EXT_SMALL_LOOP(int k = 1; k < n; ++k) { points_up = points_up | (pivots[k] < T(k + 1)); }
    may_point_up = Lanes::any(points_up);
  }
  for (; first < end; first += kAtOnce) {
    const int count = kAtOnce > 1 && end - first < kAtOnce ? int(end - first) : kAtOnce;
    lanes.load(sides, problems.sides, n, first, count);
    EXT_SMALL_LOOP(int column = 0; column < count; ++column) {
      T* const x = sides + column * n;
      if (is_lu && !is_transposed) {
        swap_rows<false>(pivots, may_point_up, x, n);
      }
      if (is_lu || problems.is_upper == 0) {
        substitute<false>(a, x, n, is_lu ? !is_transposed : problems.is_unit != 0);
      }
      if (is_lu || problems.is_upper != 0) {
        substitute<true>(a, x, n, is_lu ? is_transposed : problems.is_unit != 0);
      }
      if (is_lu && is_transposed) {
        swap_rows<true>(pivots, may_point_up, x, n);
      }
    }
    lanes.store(problems.result, n * problems.columns, first * n, sides, count * n);
  }
}

// From the lower triangle. Like LAPACK it stops at a failure, which thus spreads no NaN.
template <class Lanes>
EXT_INLINE void small_cholesky(const Lanes& lanes, const SmallProblems& problems, int n) {
  using T = Lanes::Number;
  T a[kSmallOrder * kSmallOrder];
  T info = T(0);
  lanes.load(a, problems.matrix, n, 0, n);
  EXT_SMALL_LOOP(int j = 0; j < n; ++j) {
    T square = a[j + j * n];
    EXT_SMALL_LOOP(int k = 0; k < j; ++k) { square = square - a[j + k * n] * a[j + k * n]; }
    info = select(info == T(0), select(square > T(0), info, T(j + 1)), info);
    const auto goes_on = info == T(0);
    const T root = sqrt(square);
    a[j + j * n] = select(goes_on, root, select(info == T(j + 1), square, a[j + j * n]));
    EXT_SMALL_LOOP(int i = j + 1; i < n; ++i) {
      T rest = a[i + j * n];
      EXT_SMALL_LOOP(int k = 0; k < j; ++k) { rest = rest - a[i + k * n] * a[j + k * n]; }
      a[i + j * n] = select(goes_on, rest / root, a[i + j * n]);
    }
  }
  EXT_SMALL_LOOP(int j = 0; j < n; ++j) {
    EXT_SMALL_LOOP(int i = j + 1; i < n; ++i) {
      a[j + i * n] = problems.is_upper != 0 ? a[i + j * n] : T(0);
      a[i + j * n] = problems.is_upper != 0 ? T(0) : a[i + j * n];
    }
  }
  lanes.store(problems.result, n * n, 0, a, n * n);
  lanes.store_integers(problems.info, &info, 1);
}

template <class T>
EXT_INLINE void rotate(T cosine, T sine, T& x, T& y) {
  const T first = x;
  x = cosine * first - sine * y;
  y = sine * first + cosine * y;
}

// Jacobi's rotation, which clears element (q, p) of a lower triangle of order 2 or 3. It squares no
// element, so none needs scaling.
template <class T>
EXT_INLINE void clear_element(T* a, T* vectors, int n, int p, int q, T negligible) {
  T& first = a[p + p * n];
  T& second = a[q + q * n];
  const T between = a[q + p * n];
  const T slope = (T(0.5) * second - T(0.5) * first) / between;
  const T size = T(1) / (abs(slope) + sqrt(T(1) + slope * slope));
  const T tangent = select(abs(between) <= negligible * abs(first) + negligible * abs(second), T(0),
                           copysign(size, slope));
  const T cosine = T(1) / sqrt(T(1) + tangent * tangent);
  const T sine = tangent * cosine;
  first = first - tangent * between;
  second = second + tangent * between;
  a[q + p * n] = T(0);
  if (n == 3) {
    const int r = 3 - p - q;
    rotate(cosine, sine, a[r > p ? r + p * n : p + r * n], a[r > q ? r + q * n : q + r * n]);
  }
  EXT_SMALL_LOOP(int i = 0; i < n; ++i) {
    rotate(cosine, sine, vectors[i + p * n], vectors[i + q * n]);
  }
}

// From the lower triangle. What is not finite gives NaN; as in LAPACK, NaN fails from order 3 on.
template <class Lanes>
EXT_INLINE void small_eigh(const Lanes& lanes, const SmallProblems& problems, int n) {
  using T = Lanes::Number;
  constexpr bool kIsSingle = sizeof(typename Lanes::Element) == 4;
  T a[kSmallEigenOrder * kSmallEigenOrder];
  T vectors[kSmallEigenOrder * kSmallEigenOrder];
  T values[kSmallEigenOrder];
  T spoilt = T(0);
  T info = T(0);
  lanes.load(a, problems.matrix, n, 0, n);
  EXT_SMALL_LOOP(int j = 0; j < n; ++j) {
    EXT_SMALL_LOOP(int i = 0; i < n; ++i) { vectors[i + j * n] = T(i == j ? 1 : 0); }
    EXT_SMALL_LOOP(int i = j; i < n; ++i) {
      spoilt = spoilt + T(0) * a[i + j * n];
      info = select(is_nan(a[i + j * n]), T(n > 2 ? n - 1 : 0), info);
    }
  }
  // Convergence is quadratic. These are one more than any matrix has been seen to need.
  const int sweeps = n < 3 ? 1 : kIsSingle ? 5 : 6;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    EXT_SMALL_LOOP(int p = 0; p < n; ++p) {
      EXT_SMALL_LOOP(int q = p + 1; q < n; ++q) {
        clear_element(a, vectors, n, p, q, T(kIsSingle ? 0x1p-30 : 0x1p-60));
      }
    }
  }
  EXT_SMALL_LOOP(int i = 0; i < n; ++i) { values[i] = a[i + i * n] + spoilt; }
  EXT_SMALL_LOOP(int p = 0; p < n; ++p) {
    EXT_SMALL_LOOP(int q = p + 1; q < n; ++q) {
      const auto is_smaller = values[q] < values[p];
      swap_if(is_smaller, values[p], values[q]);
      EXT_SMALL_LOOP(int i = 0; i < n; ++i) {
        swap_if(is_smaller, vectors[i + p * n], vectors[i + q * n]);
      }
    }
  }
  if (problems.result != nullptr) {
    EXT_SMALL_LOOP(int i = 0; i < n * n; ++i) { vectors[i] = vectors[i] + spoilt; }
    lanes.store(problems.result, n * n, 0, vectors, n * n);
  }
  lanes.store(problems.values, n, 0, values, n);
  lanes.store_integers(problems.info, &info, 1);
}

}  // namespace ext::math
