#include "cufft/transform.h"

#include <numbers>

namespace sim::cufft {
namespace {

// Splits off the smallest prime factor. `roots` are the whole length's, of which each `step`th
// counts.
Signal spectrum_of(const std::complex<double>* x, int64_t length, int64_t stride,
                   const Signal& roots, int64_t step) {
  if (length == 1) {
    return {*x};
  }
  int64_t prime = 2;
  while (length % prime != 0) {
    ++prime;
  }
  Signal sums(length);
  for (int64_t first = 0; first < prime; ++first) {
    const Signal part =
        spectrum_of(x + first * stride, length / prime, stride * prime, roots, step * prime);
    for (int64_t k = 0; k < length; ++k) {
      sums[k] += part[k % std::ssize(part)] * roots[first * k % length * step];
    }
  }
  return sums;
}

}  // namespace

void transform(Signal& signals, int64_t length, int64_t inner, int sign) {
  Signal roots(length);
  for (int64_t k = 0; k < length; ++k) {
    roots[k] = std::polar(1.0, sign * 2 * std::numbers::pi * k / length);
  }
  for (int64_t line = 0; line < std::ssize(signals) / length; ++line) {
    std::complex<double>* const x = &signals[line / inner * inner * length + line % inner];
    const Signal spectrum = spectrum_of(x, length, inner, roots, 1);
    for (int64_t k = 0; k < length; ++k) {
      x[k * inner] = spectrum[k];
    }
  }
}

}  // namespace sim::cufft
