// Compiles only if what we declare of the driver, NVRTC, cuBLAS, cuSOLVER and cuFFT agrees with
// NVIDIA's headers. `make test-declarations` fetches those.
#include "targets/cuda/libraries/declarations.h"

#include <cublas_v2.h>
#include <cuda.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include <nvrtc.h>

#include <string_view>
#include <type_traits>

namespace {

// We hold handles and arrays as void pointers, and enumerations as ints.
template <class Ours, class Theirs>
constexpr bool stands_for() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Pointee = std::remove_cv_t<std::remove_pointer_t<Ours>>;
    return std::is_void_v<Pointee> ||
           stands_for<Pointee, std::remove_cv_t<std::remove_pointer_t<Theirs>>>();
  } else if constexpr (std::is_enum_v<Theirs>) {
    return std::is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
  } else if constexpr (std::is_class_v<Ours>) {
    return std::is_class_v<Theirs>;  // the driver's handles, which are opaque
  } else {
    return std::is_same_v<Ours, Theirs>;
  }
}

template <class Ours, class Theirs>
constexpr bool kAgrees = false;
template <class Result, class... Ours, class TheirResult, class... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
constexpr bool kAgrees<Result(Ours...), TheirResult(Theirs...)> =
    (stands_for<Result, TheirResult>() && ... && stands_for<Ours, Theirs>());

static_assert(!kAgrees<int(void*, int), int(void*, long)>);
static_assert(!kAgrees<int(void*, int), int(void*, int, int)>);
static_assert(!kAgrees<int(int*), int(size_t*)>);

#define CHECK_CONSTANT(ours, theirs, value) static_assert(theirs == value);
EXT_DRIVER_CONSTANTS(CHECK_CONSTANT)
EXT_DATA_TYPE_CONSTANTS(CHECK_CONSTANT)
EXT_CUBLAS_CONSTANTS(CHECK_CONSTANT)
EXT_CUSOLVER_CONSTANTS(CHECK_CONSTANT)
EXT_CUFFT_CONSTANTS(CHECK_CONSTANT)

#define CHECK_FUNCTION(name, Result, ...) \
  static_assert(kAgrees<Result(__VA_ARGS__), decltype(name)>);
EXT_CUBLAS_FUNCTIONS(CHECK_FUNCTION)
EXT_CUSOLVER_FUNCTIONS(CHECK_FUNCTION)
EXT_CUFFT_FUNCTIONS(CHECK_FUNCTION)

// A header makes an obsolete name a macro for the current one.
#define SPELLING(name) #name
#define CHECK_CURRENT(name, ...)                            \
  static_assert(std::string_view(#name) == SPELLING(name)); \
  CHECK_FUNCTION(name, int, __VA_ARGS__)
EXT_NVRTC_FUNCTIONS(CHECK_CURRENT)

#define CHECK_TYPED(prefix, for_reals, for_complex, ...)   \
  CHECK_FUNCTION(prefix##S##for_reals, int, __VA_ARGS__)   \
  CHECK_FUNCTION(prefix##D##for_reals, int, __VA_ARGS__)   \
  CHECK_FUNCTION(prefix##C##for_complex, int, __VA_ARGS__) \
  CHECK_FUNCTION(prefix##Z##for_complex, int, __VA_ARGS__)
#define CHECK_CUBLAS(name, ...) CHECK_TYPED(cublas, name, name, __VA_ARGS__)
#define CHECK_CUSOLVER(...) CHECK_TYPED(cusolverDn, __VA_ARGS__)
EXT_CUBLAS_TYPED_FUNCTIONS(CHECK_CUBLAS)
EXT_CUSOLVER_TYPED_FUNCTIONS(CHECK_CUSOLVER)

}  // namespace

// Here the types have our meaning, and the functions NVIDIA's.
namespace ext::cuda {
EXT_DRIVER_FUNCTIONS(CHECK_CURRENT)
}
