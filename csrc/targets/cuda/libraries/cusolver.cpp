#include "targets/cuda/libraries/cusolver.h"

#include <algorithm>
#include <vector>

#include "targets/cuda/libraries/toolkit.h"

namespace ext::cuda {
namespace {

struct CusolverFunctions {
#define EXT_MEMBER(name, Result, ...) Result (*name)(__VA_ARGS__);
  EXT_CUSOLVER_FUNCTIONS(EXT_MEMBER)
#undef EXT_MEMBER
#define EXT_MEMBER(name, for_complex, ...) ForEachDtype<int(__VA_ARGS__)> name;
  EXT_CUSOLVER_TYPED_FUNCTIONS(EXT_MEMBER)
#undef EXT_MEMBER
};

const CusolverFunctions& cusolver() {
  static const CusolverFunctions functions = [] {
    const SharedLibrary library =
        open_toolkit_library("libcusolver.so.12", "TORCH_EXT_CUSOLVER",
                             "cuSOLVER, which factors matrices,", "nvidia-cusolver", "cuda-math");
    CusolverFunctions found{};
#define EXT_LOAD(name, ...) library.bind(found.name, #name, "cuSOLVER 12");
    EXT_CUSOLVER_FUNCTIONS(EXT_LOAD)
#undef EXT_LOAD
#define EXT_LOAD(name, for_complex, ...) \
  found.name.bind(library, "cusolverDn", #name, #for_complex, "cuSOLVER 12");
    EXT_CUSOLVER_TYPED_FUNCTIONS(EXT_LOAD)
#undef EXT_LOAD
    return found;
  }();
  return functions;
}

void check_cusolver(int status, const char* call) {
  // A handle that cannot be made mostly means that too.
  TORCH_CHECK_WITH(OutOfMemoryError,
                   status != cusolver_api::kNoMemory && status != cusolver_api::kNoHandle, call,
                   " ran out of GPU memory. Delete the tensors that are no longer needed.");
  TORCH_CHECK(status == 0, call, " failed with cusolverStatus_t ", status);
}

#define EXT_CUSOLVER_CALL(name, ...) check_cusolver(cusolver().name(__VA_ARGS__), #name)
#define EXT_CUSOLVER_TYPED_CALL(name, dtype, ...) \
  check_cusolver(cusolver().name[dtype](__VA_ARGS__), "cuSOLVER's " #name)

// Calls one of a pair for each matrix `i` of `a`, with the work areas that the other asks for.
#define EXT_CUSOLVER_FOR_EACH(name, ...)                                                      \
  do {                                                                                        \
    int64_t i = 0;                                                                            \
    WorkAreas work;                                                                           \
    EXT_CUSOLVER_CALL(name##_bufferSize, handle_, options_, __VA_ARGS__, &work.device_bytes,  \
                      &work.host_bytes);                                                      \
    for (work.take(take); i < a.count; ++i) {                                                 \
      EXT_CUSOLVER_CALL(name, handle_, options_, __VA_ARGS__, work.device, work.device_bytes, \
                        work.host.data(), work.host_bytes, info + i);                         \
    }                                                                                         \
  } while (false)

struct WorkAreas {
  size_t device_bytes = 0;
  size_t host_bytes = 0;
  std::byte* device = nullptr;
  std::vector<std::byte> host;

  void take(TakeScratch take_scratch) {
    device = take_scratch(device_bytes);
    host.resize(host_bytes);
  }
};

// The batched functions refuse more than some 32,000 matrices, and count their work areas in ints.
int64_t most_at_once(const DenseBatch& a) {
  return std::min(a.count, std::clamp<int64_t>((1 << 26) / (a.rows * a.columns), 1, 1 << 14));
}

int mode_for(bool has_vectors) {
  return has_vectors ? cusolver_api::kWithVectors : cusolver_api::kWithoutVectors;
}

}  // namespace

std::string describe_cusolver() {
  return file_containing(reinterpret_cast<const void*>(cusolver().cusolverDnCreate));
}

Cusolver::Cusolver(CUstream stream) {
  EXT_CUSOLVER_CALL(cusolverDnCreate, &handle_);
  EXT_CUSOLVER_CALL(cusolverDnSetStream, handle_, stream);
  EXT_CUSOLVER_CALL(cusolverDnCreateParams, &options_);
  EXT_CUSOLVER_CALL(cusolverDnCreateGesvdjInfo, &jacobi_options_);
}

void Cusolver::factor_lu(const DenseBatch& a, int* pivots, int* info, TakeScratch take) const {
  int size = 0;
  EXT_CUSOLVER_TYPED_CALL(getrf_bufferSize, a.dtype, handle_, a.rows, a.columns, a[0], a.rows,
                          &size);
  std::byte* const work = take(int64_t{size} * size_of(a.dtype));
  for (int64_t i = 0; i < a.count; ++i) {
    EXT_CUSOLVER_TYPED_CALL(getrf, a.dtype, handle_, a.rows, a.columns, a[i], a.rows, work,
                            pivots == nullptr ? nullptr : pivots + i * std::min(a.rows, a.columns),
                            info + i);
  }
}

void Cusolver::factor_cholesky(const DenseBatch& a, int triangle, int* info,
                               TakeScratch take) const {
  const int type = data_type_of(a.dtype);
  EXT_CUSOLVER_FOR_EACH(cusolverDnXpotrf, triangle, a.rows, type, a[i], a.rows, type);
}

void Cusolver::factor_cholesky(const DenseBatch& a, int triangle, int* info,
                               void** pointers) const {
  for (int64_t i = 0; i < a.count; i += most_at_once(a)) {
    EXT_CUSOLVER_TYPED_CALL(potrfBatched, a.dtype, handle_, triangle, a.rows, pointers + i, a.rows,
                            info + i, std::min(most_at_once(a), a.count - i));
  }
}

void Cusolver::factor_qr(const DenseBatch& a, const DenseBatch& scales, int* info,
                         TakeScratch take) const {
  const int type = data_type_of(a.dtype);
  EXT_CUSOLVER_FOR_EACH(cusolverDnXgeqrf, a.rows, a.columns, type, a[i], a.rows, type, scales[i],
                        type);
}

void Cusolver::form_q(const DenseBatch& a, const DenseBatch& scales, int* info,
                      TakeScratch take) const {
  int size = 0;
  EXT_CUSOLVER_TYPED_CALL(orgqr_bufferSize, a.dtype, handle_, a.rows, a.columns, scales.rows, a[0],
                          a.rows, scales[0], &size);
  std::byte* const work = take(int64_t{size} * size_of(a.dtype));
  for (int64_t i = 0; i < a.count; ++i) {
    EXT_CUSOLVER_TYPED_CALL(orgqr, a.dtype, handle_, a.rows, a.columns, scales.rows, a[i], a.rows,
                            scales[i], work, size, info + i);
  }
}

void Cusolver::apply_q(const DenseBatch& a, int side, int operation, const DenseBatch& reflectors,
                       const DenseBatch& scales, int* info, TakeScratch take) const {
  int size = 0;
  EXT_CUSOLVER_TYPED_CALL(ormqr_bufferSize, a.dtype, handle_, side, operation, a.rows, a.columns,
                          scales.rows, reflectors[0], reflectors.rows, scales[0], a[0], a.rows,
                          &size);
  std::byte* const work = take(int64_t{size} * size_of(a.dtype));
  for (int64_t i = 0; i < a.count; ++i) {
    EXT_CUSOLVER_TYPED_CALL(ormqr, a.dtype, handle_, side, operation, a.rows, a.columns,
                            scales.rows, reflectors[i], reflectors.rows, scales[i], a[i], a.rows,
                            work, size, info + i);
  }
}

void Cusolver::eigh(const DenseBatch& a, int triangle, bool has_vectors, const DenseBatch& values,
                    int* info, TakeScratch take) const {
  const int mode = mode_for(has_vectors);
  const int type = data_type_of(a.dtype);
  const int real = data_type_of(values.dtype);
  const int64_t most = most_at_once(a);
  if (most == 1) {
    EXT_CUSOLVER_FOR_EACH(cusolverDnXsyevd, mode, triangle, a.rows, type, a[i], a.rows, real,
                          values[i], type);
    return;
  }
  WorkAreas work;
  for (int64_t i = 0; i < a.count; i += most) {
    const int64_t count = std::min(most, a.count - i);
    if (i == 0 || count < most) {
      EXT_CUSOLVER_CALL(cusolverDnXsyevBatched_bufferSize, handle_, options_, mode, triangle,
                        a.rows, type, a[i], a.rows, real, values[i], type, &work.device_bytes,
                        &work.host_bytes, count);
      work.take(take);
    }
    EXT_CUSOLVER_CALL(cusolverDnXsyevBatched, handle_, options_, mode, triangle, a.rows, type, a[i],
                      a.rows, real, values[i], type, work.device, work.device_bytes,
                      work.host.data(), work.host_bytes, info + i, count);
  }
}

void Cusolver::eig(const DenseBatch& a, const DenseBatch& values, const DenseBatch& vectors,
                   int* info, TakeScratch take) const {
  const int type = data_type_of(a.dtype);
  EXT_CUSOLVER_FOR_EACH(cusolverDnXgeev, mode_for(false), mode_for(vectors.memory != nullptr),
                        a.rows, type, a[i], a.rows, data_type_of(values.dtype), values[i], type,
                        nullptr, 1, type, vectors[i], a.rows, type);
}

void Cusolver::svd(const DenseBatch& a, const DenseBatch& values, const DenseBatch& u,
                   const DenseBatch& vh, int* info, TakeScratch take) const {
  const int type = data_type_of(a.dtype);
  const char job = u.memory == nullptr ? 'N' : u.columns > a.columns ? 'A' : 'S';
  EXT_CUSOLVER_FOR_EACH(cusolverDnXgesvd, job, job, a.rows, a.columns, type, a[i], a.rows,
                        data_type_of(values.dtype), values[i], type, u[i], a.rows, type, vh[i],
                        a.columns, type);
}

void Cusolver::svd_by_rotations(const DenseBatch& a, bool has_vectors, const DenseBatch& values,
                                const DenseBatch& u, const DenseBatch& v, int* info,
                                TakeScratch take) const {
  const int mode = mode_for(has_vectors);
  const int64_t most = most_at_once(a);
  int size = 0;
  std::byte* work = nullptr;
  for (int64_t i = 0; i < a.count; i += most) {
    const int count = std::min(most, a.count - i);
    if (i == 0 || count < most) {
      EXT_CUSOLVER_TYPED_CALL(gesvdjBatched_bufferSize, a.dtype, handle_, mode, a.rows, a.columns,
                              a[i], a.rows, values[i], u[i], a.rows, v[i], a.columns, &size,
                              jacobi_options_, count);
      work = take(int64_t{size} * size_of(a.dtype));
    }
    EXT_CUSOLVER_TYPED_CALL(gesvdjBatched, a.dtype, handle_, mode, a.rows, a.columns, a[i], a.rows,
                            values[i], u[i], a.rows, v[i], a.columns, work, size, info + i,
                            jacobi_options_, count);
  }
}

}  // namespace ext::cuda
