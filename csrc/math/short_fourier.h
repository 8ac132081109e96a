// Fourier transforms of batches of short signals, over the Lanes of small_matrices.h. A signal's
// length is a power of two times an odd part, which is transformed term by term.
#pragma once

#include "math/small_matrices.h"

namespace ext::math {

constexpr int kShortLength = 16;
constexpr int kShortOddPart = 7;

struct ShortSignals {
  StridedMatrices input;  // a column for each element, with its one or two parts
  void* output;
  Int64 batch;
  Int64 is_from_real;
  Int64 is_to_real;
  Int64 is_halved;  // the output
  Float64 scale;
  Float64 roots[2 * kShortLength];  // of unity, in the transform's direction
};

// `to` gets `from` times a root. Numbers have their two parts side by side.
template <class T>
EXT_INLINE void turn(T* to, const T* from, const ShortSignals& signals, int root) {
  const T re = from[0];
  const T im = from[1];
  const T cosine = T(signals.roots[2 * root]);
  const T sine = T(signals.roots[2 * root + 1]);
  to[0] = root == 0 ? re : re * cosine - im * sine;
  to[1] = root == 0 ? im : re * sine + im * cosine;
}

template <class Lanes, class T>
EXT_INLINE void load_signal(T* x, const Lanes& lanes, const ShortSignals& signals, int n) {
  if (signals.is_from_real != 0) {
    lanes.load(x, signals.input, 1, 0, n);
    EXT_SMALL_LOOP(int k = n - 1; k >= 0; --k) {
      x[2 * k] = x[k];
      x[2 * k + 1] = T(0);
    }
  } else if (signals.is_to_real != 0) {
    lanes.load(x, signals.input, 2, 0, n / 2 + 1);
    x[1] = T(0);
    EXT_SMALL_LOOP(int k = 1; k <= n / 2; ++k) {
      x[2 * (n - k)] = x[2 * k];
      x[2 * (n - k) + 1] = 2 * k == n ? T(0) : -x[2 * k + 1];
    }
  } else {
    lanes.load(x, signals.input, 2, 0, n);
  }
}

template <class Lanes>
EXT_INLINE void short_fourier(const Lanes& lanes, const ShortSignals& signals, int n) {
  using T = Lanes::Number;
  T x[2 * kShortLength];
  T y[2 * kShortLength];
  load_signal(x, lanes, signals, n);
  const int groups = n & -n;
  const int odd = n / groups;
  EXT_SMALL_LOOP(int group = 0; group < groups; ++group) {
    int start = 0;  // the group's number with its bits reversed
    EXT_SMALL_LOOP(int bit = 1; bit < groups; bit *= 2) {
      start = 2 * start + ((group & bit) != 0 ? 1 : 0);
    }
    EXT_SMALL_LOOP(int k = 0; k < odd; ++k) {
      T sum[2] = {x[2 * start], x[2 * start + 1]};
      EXT_SMALL_LOOP(int j = 1; j < odd; ++j) {
        T term[2];
        turn(term, x + 2 * (start + j * groups), signals, j * k % odd * groups);
        sum[0] = sum[0] + term[0];
        sum[1] = sum[1] + term[1];
      }
      y[2 * (group * odd + k)] = sum[0];
      y[2 * (group * odd + k) + 1] = sum[1];
    }
  }
  EXT_SMALL_LOOP(int pairs = groups / 2, half = odd; pairs > 0; pairs /= 2, half *= 2) {
    EXT_SMALL_LOOP(int pair = 0; pair < pairs; ++pair) {
      EXT_SMALL_LOOP(int k = 0; k < half; ++k) {
        T* const low = y + 2 * (2 * half * pair + k);
        T* const high = low + 2 * half;
        T term[2];
        turn(term, high, signals, k * pairs);
        high[0] = low[0] - term[0];
        high[1] = low[1] - term[1];
        low[0] = low[0] + term[0];
        low[1] = low[1] + term[1];
      }
    }
  }
  const T scale = T(signals.scale);
  if (signals.is_to_real != 0) {
    EXT_SMALL_LOOP(int k = 0; k < n; ++k) { y[k] = y[2 * k] * scale; }
    lanes.store(signals.output, n, 0, y, n);
    return;
  }
  EXT_SMALL_LOOP(int k = 0; k < 2 * n; ++k) { y[k] = y[k] * scale; }
  if (signals.is_halved != 0) {
    lanes.store(signals.output, 2 * (n / 2 + 1), 0, y, 2 * (n / 2 + 1));
  } else {
    lanes.store(signals.output, 2 * n, 0, y, 2 * n);
  }
}

}  // namespace ext::math
