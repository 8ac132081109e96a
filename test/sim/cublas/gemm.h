// C = alpha op(A) op(B) + beta C, for a batch of column-major matrices.
#pragma once

#include <complex>
#include <cstdint>

#include "libraries/types.h"

namespace sim::cublas {

struct Matrix {
  Type type;
  Operation operation;
  int64_t leading;
  int64_t batch_stride;
};

struct Gemm {
  int64_t m, n, k, batches;
  Matrix a, b, c;
  std::complex<double> alpha, beta;
  bool is_tf32;
  // Whether partial sums pass through C's type.
  bool reduces_precision;
};

void run(const Gemm& gemm, const uint8_t* a, const uint8_t* b, uint8_t* c);

}  // namespace sim::cublas
