// cuBLAS's triangular solves and its batched LU factorization.
#include "cublas/handle.h"
#include "libraries/lapack.h"

namespace sim::cublas {
namespace {

void launch(const LibraryCall& call, Handle* handle,
            const std::function<void(const Reach&)>& kernel) {
  check_context(handle);
  check(extSimLaunchReaching(call, handle->stream, kernel) == Status::Success, "the launch failed",
        Result::ExecutionFailed);
}

// An array of pointers need only be aligned as such.
bool is_usable(DeviceMatrix matrix, bool is_indirect) {
  if (is_indirect && reinterpret_cast<uint64_t>(matrix.pointer) % 8 == 0 &&
      matrix.pointer != nullptr) {
    matrix.pointer = reinterpret_cast<const void*>(GlobalMemory::kFirstDeviceAddress);
  }
  return matrix.is_well_formed();
}

// With a negative batch, A and B are the matrices themselves.
Result trsm(const char* name, Type type, Handle* handle, Side side, Triangle triangle,
            Operation operation, int is_unit, int m, int n, const void* alpha, const void* a,
            int lda, const void* b, int ldb, int batch) {
  return answer(name, [&] {
    const int order = side == Side::Left ? m : n;
    const DeviceMatrix factor{"A", a, type, order, order, lda};
    const DeviceMatrix sides{"B", b, type, m, n, ldb};
    check(is_known(side) && is_known(triangle) && is_known(operation) && (is_unit | 1) == 1,
          "unknown mode");
    check(is_usable(factor, batch >= 0) && is_usable(sides, batch >= 0), "a matrix is malformed");
    check(alpha != nullptr && reinterpret_cast<uint64_t>(alpha) < GlobalMemory::kFirstDeviceAddress,
          "alpha must be a host pointer");
    std::complex<double> scale;  // has room for any type's bytes
    std::memcpy(static_cast<void*>(&scale), alpha, factor.element_bytes());
    launch(sides.in_call(name, std::abs(batch)), handle, [=](const Reach& reach) {
      for (int i = 0; i < std::abs(batch); ++i) {
        lapack(type, "trsm", letter_of(side), letter_of(triangle), letter_of(operation),
               "NU"[is_unit], m, n, &scale, batch < 0 ? factor.at(reach) : factor.through(reach, i),
               lda, batch < 0 ? sides.at(reach) : sides.through(reach, i), ldb);
      }
    });
  });
}

Result getrf_batched(const char* name, Handle* handle, const DeviceMatrix& a, int* pivots,
                     int* info, int batch) {
  return answer(name, [&] {
    check(is_usable(a, true) && batch >= 0, "a matrix is malformed");
    launch(a.in_call(name, batch), handle, [=](const Reach& reach) {
      for (int64_t i = 0; i < batch; ++i) {
        factor_lu(
            a, a.through(reach, i),
            pivots == nullptr ? nullptr : integers_at(reach, "P", pivots + i * a.rows, a.rows),
            integers_at(reach, "info", info + i, 1));
      }
    });
  });
}

}  // namespace

#define SIM_DEFINE(letter, type, ...)                                                            \
  SIM_EXPORT Result cublas##letter##trsm_v2(                                                     \
      Handle* handle, Side side, Triangle triangle, Operation operation, int is_unit, int m,     \
      int n, const void* alpha, const void* a, int lda, void* b, int ldb) {                      \
    return trsm(__func__, type, handle, side, triangle, operation, is_unit, m, n, alpha, a, lda, \
                b, ldb, -1);                                                                     \
  }                                                                                              \
  SIM_EXPORT Result cublas##letter##trsmBatched(                                                 \
      Handle* handle, Side side, Triangle triangle, Operation operation, int is_unit, int m,     \
      int n, const void* alpha, const void* a, int lda, const void* b, int ldb, int batch) {     \
    return batch < 0 ? Result::InvalidValue                                                      \
                     : trsm(__func__, type, handle, side, triangle, operation, is_unit, m, n,    \
                            alpha, a, lda, b, ldb, batch);                                       \
  }                                                                                              \
  SIM_EXPORT Result cublas##letter##getrfBatched(Handle* handle, int n, const void* a, int lda,  \
                                                 int* pivots, int* info, int batch) {            \
    return getrf_batched(__func__, handle, {"A", a, type, n, n, lda}, pivots, info, batch);      \
  }
SIM_FOR_EACH_TYPE(SIM_DEFINE)

}  // namespace sim::cublas
