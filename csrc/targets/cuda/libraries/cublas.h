// Matrix products and triangular solves by cuBLAS, which is loaded at the first one.
#pragma once

#include "targets/cuda/libraries/declarations.h"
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

// Equations whose sides are dense by columns, and are replaced by the solution.
struct Triangular {
  DType dtype;
  int side;  // these three are constants of cublas_api
  int triangle;
  int operation;
  bool is_unit;
  int rows;
  int columns;
  int leading;  // of the triangular matrix
};

// A handle for one stream of the current context: a shared one would not repeat its bits. It is
// never destroyed.
class Cublas {
 public:
  // With a workspace of ours, no call allocates, or picks its algorithm by what memory is free.
  Cublas(CUstream stream, CUdeviceptr workspace, size_t workspace_bytes);
  void multiply(const Gemm& gemm) const;
  void substitute(const Triangular& system, const void* a, void* b) const;
  // These take arrays of pointers in the GPU's memory.
  void substitute(const Triangular& system, const void* const* a, void* const* b, int batch) const;
  void factor_lu(DType dtype, int order, void* const* a, int* pivots, int* info, int batch) const;

 private:
  void* handle_ = nullptr;
};

// Its file. Throws if it cannot be found.
std::string describe_cublas();

}  // namespace ext::cuda
