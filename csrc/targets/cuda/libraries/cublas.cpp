#include "targets/cuda/libraries/cublas.h"

#include <c10/util/Exception.h>

#include <complex>

#include "targets/cuda/libraries/dtypes.h"
#include "targets/cuda/libraries/toolkit.h"

namespace ext::cuda {
namespace {

using namespace cublas_api;

struct Functions {
#define EXT_MEMBER(name, Result, ...) Result (*name)(__VA_ARGS__);
  EXT_CUBLAS_FUNCTIONS(EXT_MEMBER)
#undef EXT_MEMBER
#define EXT_MEMBER(name, ...) ForEachDtype<int(__VA_ARGS__)> name;
  EXT_CUBLAS_TYPED_FUNCTIONS(EXT_MEMBER)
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
#define EXT_LOAD(name, ...) found.name.bind(library, "cublas", #name, #name, "cuBLAS 13");
    EXT_CUBLAS_TYPED_FUNCTIONS(EXT_LOAD)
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
#define EXT_CUBLAS_TYPED_CALL(name, dtype, ...) \
  check_status(cublas().name[dtype](__VA_ARGS__), "cuBLAS's " #name)

// A real one is the start of a complex one.
const void* one_in(DType dtype) {
  alignas(16) static constexpr std::complex<float> kNarrow = 1;
  alignas(16) static constexpr std::complex<double> kWide = 1;
  return dtype == DType::Float64 || dtype == DType::Complex128 ? static_cast<const void*>(&kWide)
                                                               : &kNarrow;
}

}  // namespace

std::string describe_cublas() {
  return file_containing(reinterpret_cast<const void*>(cublas().cublasCreate_v2));
}

Cublas::Cublas(CUstream stream, CUdeviceptr workspace, size_t workspace_bytes) {
  const int status = cublas().cublasCreate_v2(&handle_);
  TORCH_CHECK_WITH(OutOfMemoryError, status != kStatusNotInitialized,
                   "cublasCreate failed with CUBLAS_STATUS_NOT_INITIALIZED, which mostly means "
                   "that the GPU's memory is full.");
  check_status(status, "cublasCreate");
  EXT_CUBLAS_CALL(cublasSetStream_v2, handle_, stream);
  // After the stream, whose setting takes the workspace away.
  EXT_CUBLAS_CALL(cublasSetWorkspace_v2, handle_, reinterpret_cast<void*>(workspace),
                  workspace_bytes);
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

void Cublas::substitute(const Triangular& system, const void* a, void* b) const {
  const auto& [dtype, side, triangle, operation, is_unit, rows, columns, leading] = system;
  EXT_CUBLAS_TYPED_CALL(trsm_v2, dtype, handle_, side, triangle, operation, is_unit, rows, columns,
                        one_in(dtype), a, leading, b, rows);
}

void Cublas::substitute(const Triangular& system, const void* const* a, void* const* b,
                        int batch) const {
  const auto& [dtype, side, triangle, operation, is_unit, rows, columns, leading] = system;
  EXT_CUBLAS_TYPED_CALL(trsmBatched, dtype, handle_, side, triangle, operation, is_unit, rows,
                        columns, one_in(dtype), a, leading, b, rows, batch);
}

void Cublas::factor_lu(DType dtype, int order, void* const* a, int* pivots, int* info,
                       int batch) const {
  EXT_CUBLAS_TYPED_CALL(getrfBatched, dtype, handle_, order, a, order, pivots, info, batch);
}

}  // namespace ext::cuda
