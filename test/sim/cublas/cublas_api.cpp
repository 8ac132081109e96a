// cuBLAS's handles and its matrix product, and their checks.
#include <algorithm>

#include "cublas/gemm.h"
#include "cublas/handle.h"

namespace sim::cublas {

// cublasComputeType_t.
enum class Compute : int { F32 = 68, F64 = 70, Tf32 = 77 };

namespace {

// Of cublasMath_t.
constexpr int kTf32Math = 3;
constexpr int kDisallowReducedPrecisionReduction = 16;

bool is_half(Type type) { return type == Type::R16F || type == Type::R16BF; }

int64_t size_of(Type type) {
  return is_half(type) ? 2 : type == Type::R32F ? 4 : type == Type::C64F ? 16 : 8;
}

bool is_supported(Compute compute, Type a, Type b, Type c) {
  const bool is_single = a == Type::R32F || a == Type::C32F;
  switch (compute) {
    case Compute::F32:
      return a == b && (is_half(a) ? c == a || c == Type::R32F : is_single && c == a);
    case Compute::Tf32:
      return a == b && a == c && is_single;
    case Compute::F64:
      return a == b && a == c && (a == Type::R64F || a == Type::C64F);
  }
  return false;
}

// Alpha and beta have the compute type, and are complex if C is.
std::complex<double> read_scale(const void* pointer, Type c) {
  check(
      pointer != nullptr && reinterpret_cast<uint64_t>(pointer) < GlobalMemory::kFirstDeviceAddress,
      "alpha and beta must be host pointers");
  switch (c) {
    case Type::C64F:
      return *static_cast<const std::complex<double>*>(pointer);
    case Type::C32F:
      return *static_cast<const std::complex<float>*>(pointer);
    case Type::R64F:
      return *static_cast<const double*>(pointer);
    default:
      return *static_cast<const float*>(pointer);
  }
}

// op(X) has this many rows and columns.
Operand operand(const char* name, const void* pointer, const Matrix& x, int64_t rows,
                int64_t columns, int64_t batches) {
  check(x.operation >= Operation::None && x.operation <= Operation::ConjugateTranspose,
        "unknown operation");
  if (x.operation != Operation::None) {
    std::swap(rows, columns);
  }
  check(x.leading >= std::max<int64_t>(rows, 1), "a leading dimension is too small");
  check(x.batch_stride >= 0, "a batch stride is negative", Result::NotSupported);
  const auto address = reinterpret_cast<uint64_t>(pointer);
  check(address % size_of(x.type) == 0, "a matrix is misaligned");
  const int64_t span = (batches - 1) * x.batch_stride + (columns - 1) * x.leading + rows;
  const bool is_empty = rows == 0 || columns == 0 || batches == 0;
  return {name, address, static_cast<uint64_t>(is_empty ? 0 : span * size_of(x.type))};
}

bool outputs_overlap(const Gemm& gemm) {
  for (int64_t batch = 1; batch < gemm.batches; ++batch) {
    const int64_t shift = batch * gemm.c.batch_stride;
    const int64_t column = shift / gemm.c.leading;
    const int64_t row = shift % gemm.c.leading;
    if ((column < gemm.n && row < gemm.m) ||
        (column + 1 < gemm.n && gemm.c.leading - row < gemm.m)) {
      return true;
    }
  }
  return false;
}

LibraryCall described(const char* name, const Gemm& gemm) {
  const auto bytes = [&](const Matrix& x, int64_t elements) -> uint64_t {
    return (x.batch_stride == 0 ? 1 : gemm.batches) * elements * size_of(x.type);
  };
  const bool rounds_factors = gemm.is_tf32 && gemm.a.type == Type::R32F;
  return {name,
          {rounds_factors ? "tf32" : name_of(gemm.a.type), name_of(gemm.c.type)},
          {gemm.batches, gemm.m, gemm.n, gemm.k},
          bytes(gemm.a, gemm.m * gemm.k) + bytes(gemm.b, gemm.k * gemm.n) +
              bytes(gemm.c, gemm.m * gemm.n) * (gemm.beta == 0.0 ? 1 : 2)};
}

}  // namespace

SIM_EXPORT const char* cublasGetStatusName(Result result) {
  switch (result) {
    case Result::Success:
      return "CUBLAS_STATUS_SUCCESS";
    case Result::NotInitialized:
      return "CUBLAS_STATUS_NOT_INITIALIZED";
    case Result::AllocFailed:
      return "CUBLAS_STATUS_ALLOC_FAILED";
    case Result::InvalidValue:
      return "CUBLAS_STATUS_INVALID_VALUE";
    case Result::ExecutionFailed:
      return "CUBLAS_STATUS_EXECUTION_FAILED";
    case Result::NotSupported:
      return "CUBLAS_STATUS_NOT_SUPPORTED";
  }
  return "<unknown>";
}

SIM_EXPORT Result cublasCreate_v2(Handle** handle) {
  return answer(__func__, [&] {
    check(handle != nullptr, "the output pointer is null");
    // The real one would make device 0's context current, whichever device was meant.
    check(context_of_thread() != nullptr, "no context is current", Result::NotInitialized);
    *handle = &handles.emplace_back(context_of_thread());
  });
}

SIM_EXPORT Result cublasSetStream_v2(Handle* handle, Stream* stream) {
  return answer(__func__, [&] {
    checked(handle).stream = stream;
    handle->workspace.bytes = 0;
  });
}

SIM_EXPORT Result cublasSetWorkspace_v2(Handle* handle, void* workspace, size_t bytes) {
  return answer(__func__, [&] {
    const auto address = reinterpret_cast<uint64_t>(workspace);
    check(address % 256 == 0, "the workspace is not aligned to 256 bytes");
    checked(handle).workspace.address = address;
    handle->workspace.bytes = bytes;
  });
}

SIM_EXPORT Result cublasSetMathMode(Handle* handle, int mode) {
  return answer(__func__, [&] {
    check((mode & ~(kTf32Math | kDisallowReducedPrecisionReduction)) == 0, "unknown math mode");
    checked(handle).math_mode = mode;
  });
}

SIM_EXPORT Result cublasGemmStridedBatchedEx_64(
    Handle* handle, Operation a_operation, Operation b_operation, int64_t m, int64_t n, int64_t k,
    const void* alpha, const void* a, Type a_type, int64_t lda, long long a_stride, const void* b,
    Type b_type, int64_t ldb, long long b_stride, const void* beta, void* c, Type c_type,
    int64_t ldc, long long c_stride, int64_t batches, Compute compute, int algorithm) {
  const char* const name = __func__;
  return answer(name, [&] {
    check_context(handle);
    check(std::min({m, n, k, batches}) >= 0, "a size is negative");
    check((algorithm >= -1 && algorithm <= 23) || (algorithm >= 99 && algorithm <= 115),
          "unknown algorithm");
    check(is_supported(compute, a_type, b_type, c_type), "these types do not go together",
          Result::NotSupported);
    const int mode = handle->math_mode;
    Gemm gemm{
        .m = m,
        .n = n,
        .k = k,
        .batches = batches,
        .a = {a_type, a_operation, lda, a_stride},
        .b = {b_type, b_operation, ldb, b_stride},
        .c = {c_type, Operation::None, ldc, c_stride},
        .alpha = read_scale(alpha, c_type),
        .beta = read_scale(beta, c_type),
        .is_tf32 = compute == Compute::Tf32 ||
                   (compute == Compute::F32 && (mode & kTf32Math) == kTf32Math),
        .reduces_precision = is_half(c_type) && (mode & kDisallowReducedPrecisionReduction) == 0,
    };
    std::vector operands = {operand("A", a, gemm.a, m, k, batches),
                            operand("B", b, gemm.b, k, n, batches),
                            operand("C", c, gemm.c, m, n, batches)};
    if (operands[2].bytes == 0) {
      return;
    }
    check(!outputs_overlap(gemm), "the matrices of C overlap");
    if (gemm.alpha == 0.0) {
      gemm.k = operands[0].bytes = operands[1].bytes = 0;
    }
    operands.push_back(handle->workspace);
    const Status status =
        extSimLaunch(described(name, gemm), handle->stream, operands,
                     [gemm](const auto& memory) { run(gemm, memory[0], memory[1], memory[2]); });
    check(status == Status::Success, "the launch failed", Result::ExecutionFailed);
  });
}

}  // namespace sim::cublas
