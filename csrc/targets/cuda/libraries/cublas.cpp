#include "targets/cuda/libraries/cublas.h"

#include <c10/util/Exception.h>

#include <complex>

#include "targets/cuda/libraries/toolkit.h"

namespace ext::cuda {
namespace {

// From cublas_api.h and library_types.h.
constexpr int kStatusNotInitialized = 1;
constexpr int kStatusAllocFailed = 3;
constexpr int kNoReducedPrecisionReduction = 16;
constexpr int kCompute32F = 68;
constexpr int kCompute64F = 70;
constexpr int kComputeTf32 = 77;
constexpr int kDefaultAlgorithm = -1;

int data_type_of(DType dtype) {
  switch (dtype) {
    case DType::Float32:
      return 0;
    case DType::Float64:
      return 1;
    case DType::Float16:
      return 2;
    case DType::Complex64:
      return 4;
    case DType::Complex128:
      return 5;
    default:
      return 14;
  }
}

#define EXT_CUBLAS_FUNCTIONS(FUNCTION)                                                     \
  FUNCTION(cublasGetStatusName, const char*, int)                                          \
  FUNCTION(cublasCreate_v2, int, void**)                                                   \
  FUNCTION(cublasSetStream_v2, int, void*, CUstream)                                       \
  FUNCTION(cublasSetMathMode, int, void*, int)                                             \
  FUNCTION(cublasGemmStridedBatchedEx_64, int, void*, int, int, int64_t, int64_t, int64_t, \
           const void*, const void*, int, int64_t, long long, const void*, int, int64_t,   \
           long long, const void*, void*, int, int64_t, long long, int64_t, int, int)

struct Functions {
#define EXT_MEMBER(name, Result, ...) Result (*name)(__VA_ARGS__);
  EXT_CUBLAS_FUNCTIONS(EXT_MEMBER)
#undef EXT_MEMBER
};

const Functions& cublas() {
  static const Functions functions = [] {
    const SharedLibrary library =
        open_toolkit_library("libcublas.so.13", "TORCH_EXT_CUBLAS",
                             "cuBLAS, which multiplies matrices,", "nvidia-cublas");
    Functions found{};
#define EXT_LOAD(name, ...) library.bind(found.name, #name, "cuBLAS 13");
    EXT_CUBLAS_FUNCTIONS(EXT_LOAD)
#undef EXT_LOAD
    return found;
  }();
  return functions;
}

void check_status(int status, const char* call) {
  TORCH_CHECK_WITH(OutOfMemoryError, status != kStatusAllocFailed, call,
                   " ran out of GPU memory. Delete the tensors that are no longer needed.");
  TORCH_CHECK(status == 0, call, " failed with ", cublas().cublasGetStatusName(status));
}

#define EXT_CUBLAS_CALL(name, ...) check_status(cublas().name(__VA_ARGS__), #name)

}  // namespace

std::string describe_cublas() {
  return file_containing(reinterpret_cast<const void*>(cublas().cublasCreate_v2));
}

Cublas::Cublas(CUstream stream) {
  const int status = cublas().cublasCreate_v2(&handle_);
  TORCH_CHECK_WITH(OutOfMemoryError, status != kStatusNotInitialized,
                   "cublasCreate failed with CUBLAS_STATUS_NOT_INITIALIZED, which mostly means "
                   "that the GPU's memory is full.");
  check_status(status, "cublasCreate");
  EXT_CUBLAS_CALL(cublasSetStream_v2, handle_, stream);
  EXT_CUBLAS_CALL(cublasSetMathMode, handle_, kNoReducedPrecisionReduction);
}

// cuBLAS is column-major, so to it this is the product of the transposes, in the other order.
void Cublas::multiply(const Gemm& gemm) const {
  const auto& [dtype, result_dtype, rows, columns, depth, a, b, c, batch, alpha, adds,
               allows_tf32] = gemm;
  const double beta = adds ? 1 : 0;
  const bool is_double = dtype == DType::Float64 || dtype == DType::Complex128;
  // A real factor is read from the start of a complex one.
  alignas(16) const std::complex<float> narrow[] = {std::complex<float>(alpha),
                                                    std::complex<float>(beta)};
  alignas(16) const std::complex<double> wide[] = {alpha, beta};
  const auto factor = [&](int index) {
    return is_double ? static_cast<const void*>(wide + index) : narrow + index;
  };
  const int type = data_type_of(dtype);
  const int compute = is_double                        ? kCompute64F
                      : allows_tf32 && !is_half(dtype) ? kComputeTf32
                                                       : kCompute32F;
  // With two strides of 1, a matrix is a single row or a single column.
  const auto is_transposed = [](const Matrices& x, int64_t width) {
    return x.column_stride != 1 || x.row_stride < width;
  };
  const auto leading = [&](const Matrices& x, int64_t width) {
    return is_transposed(x, width) ? x.column_stride : x.row_stride;
  };
  EXT_CUBLAS_CALL(cublasGemmStridedBatchedEx_64, handle_, is_transposed(b, columns),
                  is_transposed(a, depth), columns, rows, depth, factor(0), b.memory, type,
                  leading(b, columns), b.batch_stride, a.memory, type, leading(a, depth),
                  a.batch_stride, factor(1), c.memory, data_type_of(result_dtype), c.row_stride,
                  c.batch_stride, batch, compute, kDefaultAlgorithm);
}

}  // namespace ext::cuda
