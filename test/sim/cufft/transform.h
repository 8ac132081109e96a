// Discrete Fourier transforms in double precision.
#pragma once

#include <complex>
#include <vector>

namespace sim::cufft {

using Signal = std::vector<std::complex<double>>;

// In place, along the middle dimension of [any, length, inner]. The sign is the exponent's.
void transform(Signal& signals, int64_t length, int64_t inner, int sign);

}  // namespace sim::cufft
