// cuSOLVER's handles, and its LU, Cholesky and QR factorizations.
#include "cusolver/call.h"

namespace sim::cusolver {
namespace {

Call getrf(const DeviceMatrix& a, int* pivots) {
  return {{a}, 1, [=](const Reach& reach, int64_t, int* info) {
            const int count = std::min(a.rows, a.columns);
            factor_lu(a, a.at(reach),
                      pivots == nullptr ? nullptr : integers_at(reach, "pivots", pivots, count),
                      info);
          }};
}

// It uses the other triangle as a work area, and takes a NaN for positive.
void factor_cholesky(const DeviceMatrix& a, Triangle triangle, uint8_t* memory, int* info) {
  lapack(a.type, "potrf", letter_of(triangle), a.rows, memory, a.leading, info);
  with_type(a.type, [&]<class T>(T) {
    T* const elements = reinterpret_cast<T*>(memory);
    *info = *info > 0 && std::isnan(std::real(elements[(*info - 1) * (a.leading + 1)])) ? 0 : *info;
    for (int j = 0; j < a.rows; ++j) {
      for (int i = 0; i < j; ++i) {
        elements[triangle == Triangle::Lower ? i + j * a.leading : j + i * a.leading] = NAN;
      }
    }
  });
}

Call potrf(Triangle triangle, const DeviceMatrix& a, Type compute) {
  check(is_known(triangle) && compute == a.type, "unknown triangle, or types that differ");
  return {{a}, 1, [=](const Reach& reach, int64_t, int* info) {
            factor_cholesky(a, triangle, a.at(reach), info);
          }};
}

int potrf_batched(const char* name, Handle* handle, Triangle triangle, const DeviceMatrix& a,
                  int* infos, int batch) {
  return status_of(name, [&] {
    const Call call{{{"A", a.pointer, real_of(a.type), a.rows, a.columns, a.leading}},
                    batch,
                    [=](const Reach& reach, int64_t i, int* info) {
                      factor_cholesky(a, triangle, a.through(reach, i), info);
                    }};
    check(is_known(triangle), "unknown triangle");
    call.check_arguments(handle);
    call.launch(name, handle, nullptr, 0, infos);
  });
}

Call geqrf(const DeviceMatrix& a, Type scale_type, const void* tau, Type compute) {
  check(scale_type == a.type && compute == a.type, "the types differ");
  const DeviceMatrix scales{"tau", tau, a.type, std::min(a.rows, a.columns)};
  return {{a, scales}, 1, [=](const Reach& reach, int64_t, int* info) {
            Spare work(a);
            lapack(a.type, "geqrf", a.rows, a.columns, a.at(reach), a.leading, scales.at(reach),
                   work.data(), work.size, info);
          }};
}

Call orgqr(const DeviceMatrix& a, const DeviceMatrix& scales) {
  check(a.rows >= a.columns && a.columns >= scales.rows, "the sizes must not grow from m to k");
  return {{a, scales}, 1, [=](const Reach& reach, int64_t, int* info) {
            Spare work(a);
            lapack(a.type, is_complex(a.type) ? "ungqr" : "orgqr", a.rows, a.columns, scales.rows,
                   a.at(reach), a.leading, scales.at(reach), work.data(), work.size, info);
          }};
}

Call ormqr(Side side, Operation operation, const DeviceMatrix& c, const void* a, int lda,
           const DeviceMatrix& scales) {
  const DeviceMatrix reflectors{"A",         a,  c.type, side == Side::Left ? c.rows : c.columns,
                                scales.rows, lda};
  check(is_known(side) && is_known(operation) && scales.rows <= reflectors.rows,
        "unknown mode, or too many reflectors");
  check(operation != (is_complex(c.type) ? Operation::Transpose : Operation::ConjugateTranspose),
        "this operation is for the other types");
  return {{c, reflectors, scales}, 1, [=](const Reach& reach, int64_t, int* info) {
            Spare work(c);
            lapack(c.type, is_complex(c.type) ? "unmqr" : "ormqr", letter_of(side),
                   letter_of(operation), c.rows, c.columns, scales.rows, reflectors.at(reach), lda,
                   scales.at(reach), c.at(reach), c.leading, work.data(), work.size, info);
          }};
}

}  // namespace

SIM_EXPORT int cusolverDnCreate(Handle** handle) {
  return status_of(__func__, [&] {
    check(context_of_thread() != nullptr, "no context is current", kNotInitialized);
    *handle = &handles.emplace_back(context_of_thread());
  });
}

SIM_EXPORT int cusolverDnSetStream(Handle* handle, Stream* stream) {
  return status_of(__func__, [&] {
    check(is_among(handle, handles), "unknown handle", kNotInitialized);
    handle->stream = stream;
  });
}

SIM_EXPORT int cusolverDnCreateParams(Options** made) {
  return status_of(__func__, [&] { *made = &options.emplace_back(); });
}

SIM_EXPORT int cusolverDnCreateGesvdjInfo(Options** made) {
  return status_of(__func__, [&] { *made = &jacobi_options.emplace_back(); });
}

SIM_DEFINE_PAIR(cusolverDnXpotrf,
                (Triangle triangle, int64_t n, Type type, void* a, int64_t lda, Type compute),
                potrf(triangle, {"A", a, type, int(n), int(n), int(lda)}, compute))

SIM_DEFINE_PAIR(cusolverDnXgeqrf,
                (int64_t m, int64_t n, Type type, void* a, int64_t lda, Type scale_type, void* tau,
                 Type compute),
                geqrf({"A", a, type, int(m), int(n), int(lda)}, scale_type, tau, compute))

#define SIM_DEFINE(letter, type, form, apply)                                                      \
  SIM_EXPORT int cusolverDn##letter##getrf_bufferSize(Handle* handle, int m, int n, void* a,       \
                                                      int lda, int* size) {                        \
    return tell_size(__func__, handle, size,                                                       \
                     [&] { return getrf({"A", a, type, m, n, lda}, {}); });                        \
  }                                                                                                \
  SIM_EXPORT int cusolverDn##letter##getrf(Handle* handle, int m, int n, void* a, int lda,         \
                                           void* work, int* pivots, int* info) {                   \
    return run(__func__, handle, work, INT32_MAX, info,                                            \
               [&] { return getrf({"A", a, type, m, n, lda}, pivots); });                          \
  }                                                                                                \
  SIM_EXPORT int cusolverDn##letter##potrfBatched(Handle* handle, Triangle triangle, int n,        \
                                                  void* a, int lda, int* info, int batch) {        \
    return potrf_batched(__func__, handle, triangle, {"A", a, type, n, n, lda}, info, batch);      \
  }                                                                                                \
  SIM_EXPORT int cusolverDn##letter##form##_bufferSize(Handle* handle, int m, int n, int k,        \
                                                       void* a, int lda, void* tau, int* size) {   \
    return tell_size(__func__, handle, size,                                                       \
                     [&] { return orgqr({"A", a, type, m, n, lda}, {"tau", tau, type, k}); });     \
  }                                                                                                \
  SIM_EXPORT int cusolverDn##letter##form(Handle* handle, int m, int n, int k, void* a, int lda,   \
                                          void* tau, void* work, int size, int* info) {            \
    return run(__func__, handle, work, size, info,                                                 \
               [&] { return orgqr({"A", a, type, m, n, lda}, {"tau", tau, type, k}); });           \
  }                                                                                                \
  SIM_EXPORT int cusolverDn##letter##apply##_bufferSize(Handle* handle, Side side, Operation how,  \
                                                        int m, int n, int k, void* a, int lda,     \
                                                        void* tau, void* c, int ldc, int* size) {  \
    return tell_size(__func__, handle, size, [&] {                                                 \
      return ormqr(side, how, {"C", c, type, m, n, ldc}, a, lda, {"tau", tau, type, k});           \
    });                                                                                            \
  }                                                                                                \
  SIM_EXPORT int cusolverDn##letter##apply(Handle* handle, Side side, Operation how, int m, int n, \
                                           int k, void* a, int lda, void* tau, void* c, int ldc,   \
                                           void* work, int size, int* info) {                      \
    return run(__func__, handle, work, size, info, [&] {                                           \
      return ormqr(side, how, {"C", c, type, m, n, ldc}, a, lda, {"tau", tau, type, k});           \
    });                                                                                            \
  }
SIM_FOR_EACH_TYPE(SIM_DEFINE)

}  // namespace sim::cusolver
