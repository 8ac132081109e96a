// cuSOLVER's eigenvalues and singular values. The vectors get the opposite signs of LAPACK's, so
// that no test can count on those.
#include "cusolver/call.h"

namespace sim::cusolver {
namespace {

// Calls visit(element, row, column).
void for_each_element(const DeviceMatrix& a, uint8_t* memory, auto visit) {
  with_type(a.type, [&]<class T>(T) {
    for (int j = 0; j < a.columns; ++j) {
      for (int i = 0; i < a.rows; ++i) {
        visit(reinterpret_cast<T*>(memory)[i + int64_t{j} * a.leading], i, j);
      }
    }
  });
}

void negate(const DeviceMatrix& a, uint8_t* memory) {
  for_each_element(a, memory, [](auto& x, int, int) { x = -x; });
}

void spoil(const DeviceMatrix& a, uint8_t* memory) {
  for_each_element(a, memory, [](auto& x, int, int) { x = NAN; });
}

bool wants_vectors(int mode) {
  check(mode == 0 || mode == 1, "unknown mode");
  return mode == 1;
}

Call syevd(int mode, Triangle triangle, const DeviceMatrix& a, Type value_type, void* w,
           Type compute, int64_t batch) {
  check(is_known(triangle) && value_type == real_of(a.type) && compute == a.type,
        "unknown triangle, or types that do not go together");
  const bool has_vectors = wants_vectors(mode);
  const DeviceMatrix values{"W", w, value_type, a.rows};
  return {{a, values}, batch, [=](const Reach& reach, int64_t i, int* info) {
            Spare work(a);
            Spare reals(a);
            Spare integers(a);
            const auto call = [&](const char* name, auto... more) {
              lapack(a.type, name, has_vectors ? 'V' : 'N', letter_of(triangle), a.rows,
                     a.at(reach, i), a.leading, values.at(reach, i), work.data(), work.size,
                     more..., integers.data(), integers.size, info);
            };
            is_complex(a.type) ? call("heevd", reals.data(), reals.size) : call("syevd");
            (has_vectors ? negate : spoil)(a, a.at(reach, i));
          }};
}

Call geev(int left_mode, int right_mode, const DeviceMatrix& a, const DeviceMatrix& values,
          Type left_type, const DeviceMatrix& vectors, Type compute) {
  check(!wants_vectors(left_mode), "left vectors are not supported");
  check(values.type == complex_of(a.type) && left_type == a.type && vectors.type == a.type &&
            compute == a.type,
        "these types do not go together, or are not simulated");
  const bool has_vectors = wants_vectors(right_mode);
  return {{a, values, has_vectors ? vectors : a}, 1, [=](const Reach& reach, int64_t, int* info) {
            Spare work(a);
            Spare reals(a);
            Spare imaginaries(a);
            uint8_t* const right = has_vectors ? vectors.at(reach) : nullptr;
            const char job = has_vectors ? 'V' : 'N';
            if (is_complex(a.type)) {
              lapack(a.type, "geev", 'N', job, a.rows, a.at(reach), a.leading, values.at(reach),
                     right, 1, right, vectors.leading, work.data(), work.size, reals.data(), info);
            } else {
              lapack(a.type, "geev", 'N', job, a.rows, a.at(reach), a.leading, reals.data(),
                     imaginaries.data(), right, 1, right, vectors.leading, work.data(), work.size,
                     info);
              for_each_element({"W", nullptr, a.type, 2, a.rows}, values.at(reach),
                               [&]<class T>(T& part, int which, int i) {
                                 part =
                                     static_cast<T*>((which == 0 ? reals : imaginaries).data())[i];
                               });
            }
            if (has_vectors) {
              negate(vectors, right);
            }
          }};
}

// What is not finite gives NaN, and is not reported.
void decompose(char job, const DeviceMatrix& a, uint8_t* memory, uint8_t* values,
               const DeviceMatrix& u, uint8_t* left, const DeviceMatrix& vh, uint8_t* right,
               int* info) {
  bool is_finite = true;
  for_each_element(a, memory, [&](auto x, int, int) { is_finite &= std::isfinite(std::abs(x)); });
  *info = 0;
  if (is_finite) {
    Spare work(a);
    Spare reals(a);
    Spare integers(a);
    const auto call = [&](auto... more) {
      lapack(a.type, "gesdd", job, a.rows, a.columns, memory, a.leading, values, left, u.leading,
             right, vh.leading, work.data(), work.size, more..., integers.data(), info);
    };
    is_complex(a.type) ? call(reals.data()) : call();
  } else {
    spoil({"S", nullptr, real_of(a.type), std::min(a.rows, a.columns)}, values);
  }
  spoil(a, memory);
  if (job != 'N') {
    (is_finite ? negate : spoil)(u, left);
    (is_finite ? negate : spoil)(vh, right);
  }
}

Call gesvd(char job, char right_job, const DeviceMatrix& a, const DeviceMatrix& values,
           DeviceMatrix u, const DeviceMatrix& vh, Type compute) {
  check(a.rows >= a.columns, "m must not be less than n");
  check(job == right_job && (job == 'N' || job == 'S' || job == 'A'),
        "these jobs are not simulated");
  check(
      values.type == real_of(a.type) && u.type == a.type && vh.type == a.type && compute == a.type,
      "these types do not go together");
  u.columns = job == 'A' ? a.rows : a.columns;
  const bool has_vectors = job != 'N';
  return {{a, values, has_vectors ? u : a, has_vectors ? vh : a},
          1,
          [=](const Reach& reach, int64_t, int* info) {
            decompose(job, a, a.at(reach), values.at(reach), u, has_vectors ? u.at(reach) : nullptr,
                      vh, has_vectors ? vh.at(reach) : nullptr, info);
          }};
}

// It gives all of U and V, and not V's adjoint.
Call gesvdj(int mode, const DeviceMatrix& a, const void* s, const void* left, int ldu,
            const void* right, int ldv, const Options* given, int batch) {
  check(a.rows <= 32 && a.columns <= 32, "m and n must not exceed 32");
  check(is_among(given, jacobi_options), "unknown parameters");
  const bool has_vectors = wants_vectors(mode);
  const DeviceMatrix values{"S", s, real_of(a.type), std::min(a.rows, a.columns)};
  const DeviceMatrix u{"U", left, a.type, a.rows, a.rows, ldu};
  const DeviceMatrix v{"V", right, a.type, a.columns, a.columns, ldv};
  return {{a, values, u, v}, batch, [=](const Reach& reach, int64_t index, int* info) {
            Spare adjoint(v);
            decompose(has_vectors ? 'A' : 'N', a, a.at(reach, index), values.at(reach, index), u,
                      u.at(reach, index), {"Vh", nullptr, a.type, v.rows, v.rows},
                      static_cast<uint8_t*>(adjoint.data()), info);
            for_each_element(v, v.at(reach, index), [&]<class T>(T& x, int i, int j) {
              x = static_cast<T*>(adjoint.data())[j + i * v.rows];
              if constexpr (!std::is_floating_point_v<T>) {
                x = std::conj(x);
              }
            });
          }};
}

}  // namespace

#define SIM_SYEVD_PARAMETERS                                                                \
  int mode, Triangle triangle, int64_t n, Type type, void *a, int64_t lda, Type value_type, \
      void *w, Type compute
#define SIM_SYEVD(batch) \
  syevd(mode, triangle, {"A", a, type, int(n), int(n), int(lda)}, value_type, w, compute, batch)

SIM_DEFINE_PAIR(cusolverDnXsyevd, (SIM_SYEVD_PARAMETERS), SIM_SYEVD(1))

SIM_EXPORT int cusolverDnXsyevBatched_bufferSize(Handle* handle, Options* given,
                                                 SIM_SYEVD_PARAMETERS, size_t* device_bytes,
                                                 size_t* host_bytes, int64_t batch) {
  return tell_sizes(__func__, handle, given, device_bytes, host_bytes,
                    [&] { return SIM_SYEVD(batch); });
}

SIM_EXPORT int cusolverDnXsyevBatched(Handle* handle, Options* given, SIM_SYEVD_PARAMETERS,
                                      void* device, size_t device_bytes, void* host,
                                      size_t host_bytes, int* info, int64_t batch) {
  return run(__func__, handle, given, {device, device_bytes, host, host_bytes}, info,
             [&] { return SIM_SYEVD(batch); });
}

SIM_DEFINE_PAIR(cusolverDnXgeev,
                (int left_mode, int right_mode, int64_t n, Type type, void* a, int64_t lda,
                 Type value_type, void* w, Type left_type, void*, int64_t, Type right_type,
                 void* right, int64_t ldvr, Type compute),
                geev(left_mode, right_mode, {"A", a, type, int(n), int(n), int(lda)},
                     {"W", w, value_type, int(n)}, left_type,
                     {"VR", right, right_type, int(n), int(n), int(ldvr)}, compute))

SIM_DEFINE_PAIR(cusolverDnXgesvd,
                (signed char job, signed char right_job, int64_t m, int64_t n, Type type, void* a,
                 int64_t lda, Type value_type, void* s, Type left_type, void* u, int64_t ldu,
                 Type right_type, void* vh, int64_t ldvt, Type compute),
                gesvd(job, right_job, {"A", a, type, int(m), int(n), int(lda)},
                      {"S", s, value_type, int(n)}, {"U", u, left_type, int(m), 0, int(ldu)},
                      {"VT", vh, right_type, int(n), int(n), int(ldvt)}, compute))

#define SIM_DEFINE(letter, type, ...)                                                      \
  SIM_EXPORT int cusolverDn##letter##gesvdjBatched_bufferSize(                             \
      Handle* handle, int mode, int m, int n, void* a, int lda, void* s, void* u, int ldu, \
      void* v, int ldv, int* size, Options* given, int batch) {                            \
    return tell_size(__func__, handle, size, [&] {                                         \
      return gesvdj(mode, {"A", a, type, m, n, lda}, s, u, ldu, v, ldv, given, batch);     \
    });                                                                                    \
  }                                                                                        \
  SIM_EXPORT int cusolverDn##letter##gesvdjBatched(                                        \
      Handle* handle, int mode, int m, int n, void* a, int lda, void* s, void* u, int ldu, \
      void* v, int ldv, void* work, int size, int* info, Options* given, int batch) {      \
    return run(__func__, handle, work, size, info, [&] {                                   \
      return gesvdj(mode, {"A", a, type, m, n, lda}, s, u, ldu, v, ldv, given, batch);     \
    });                                                                                    \
  }
SIM_FOR_EACH_TYPE(SIM_DEFINE)

}  // namespace sim::cusolver
