// Factorizations by cuSOLVER, which is loaded at the first one.
#pragma once

#include "targets/cuda/libraries/driver.h"
#include "targets/cuda/libraries/dtypes.h"

namespace ext::cuda {

// Matrices by columns, one right after the other. Vectors have one column.
struct DenseBatch {
  std::byte* memory;  // null where an optional one is left out
  DType dtype;
  int64_t count;
  int64_t rows;
  int64_t columns = 1;

  int64_t bytes_of_each() const { return rows * columns * size_of(dtype); }
  std::byte* operator[](int64_t index) const {
    return memory == nullptr ? nullptr : memory + index * bytes_of_each();
  }
};

// A handle for one stream of the current context. It is never destroyed.
//
// Each function is LAPACK's of the name in its comment, for a whole batch. It works in `a`, and
// writes an info for each matrix. Sides, triangles and operations are constants of cublas_api.
class Cusolver {
 public:
  explicit Cusolver(CUstream stream);

  // getrf; without pivots it swaps no rows.
  void factor_lu(const DenseBatch& a, int* pivots, int* info, TakeScratch take) const;
  // potrf; the second takes pointers in the GPU's memory.
  void factor_cholesky(const DenseBatch& a, int triangle, int* info, TakeScratch take) const;
  void factor_cholesky(const DenseBatch& a, int triangle, int* info, void** pointers) const;
  // geqrf, orgqr and ormqr
  void factor_qr(const DenseBatch& a, const DenseBatch& scales, int* info, TakeScratch take) const;
  void form_q(const DenseBatch& a, const DenseBatch& scales, int* info, TakeScratch take) const;
  void apply_q(const DenseBatch& a, int side, int operation, const DenseBatch& reflectors,
               const DenseBatch& scales, int* info, TakeScratch take) const;
  // syevd
  void eigh(const DenseBatch& a, int triangle, bool has_vectors, const DenseBatch& values,
            int* info, TakeScratch take) const;
  // geev, with complex values
  void eig(const DenseBatch& a, const DenseBatch& values, const DenseBatch& vectors, int* info,
           TakeScratch take) const;
  // gesvd, of matrices that are not wide
  void svd(const DenseBatch& a, const DenseBatch& values, const DenseBatch& u, const DenseBatch& vh,
           int* info, TakeScratch take) const;
  // gesvdj, for up to kJacobiOrder rows and columns. It needs room for all of U and V either way.
  static constexpr int kJacobiOrder = 32;
  void svd_by_rotations(const DenseBatch& a, bool has_vectors, const DenseBatch& values,
                        const DenseBatch& u, const DenseBatch& v, int* info,
                        TakeScratch take) const;

 private:
  void* handle_ = nullptr;
  void* options_ = nullptr;
  void* jacobi_options_ = nullptr;
};

// Its file. Throws if it cannot be found.
std::string describe_cusolver();

}  // namespace ext::cuda
