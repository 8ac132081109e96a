// Matrix products by cuBLAS, which is loaded at the first one.
#pragma once

#include "targets/cuda/libraries/driver.h"
#include "targets/ir/program.h"

namespace ext::cuda {

// A batch of matrices. One of the two strides is 1, and rows do not overlap.
struct Matrices {
  std::byte* memory;
  int64_t row_stride;
  int64_t column_stride;
  int64_t batch_stride = 0;
};

// c = alpha a b, or c += alpha a b. The rows of c are contiguous.
struct Gemm {
  DType dtype;
  DType result_dtype;  // Float32 for half types, or the same
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrices a;
  Matrices b;
  Matrices c;
  int64_t batch = 1;
  double alpha = 1;
  bool adds = false;
  bool allows_tf32 = false;
};

// A handle for one stream of the current context: a shared one would not repeat its bits. It is
// never destroyed.
class Cublas {
 public:
  explicit Cublas(CUstream stream);
  void multiply(const Gemm& gemm) const;

 private:
  void* handle_ = nullptr;
};

// Its file. Throws if it cannot be found.
std::string describe_cublas();

}  // namespace ext::cuda
