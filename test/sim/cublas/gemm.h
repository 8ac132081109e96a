// C = alpha op(A) op(B) + beta C, for a batch of column-major matrices.
#pragma once

#include <complex>
#include <cstdint>

namespace sim::cublas {

// cudaDataType_t and cublasOperation_t.
enum class Type : int { R32F = 0, R64F = 1, R16F = 2, C32F = 4, C64F = 5, R16BF = 14 };
enum class Operation : int { None = 0, Transpose = 1, ConjugateTranspose = 2 };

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
