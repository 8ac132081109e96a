// Calls a routine of the LAPACK or BLAS that LibTorch holds or links.
#pragma once

#include <ATen/Version.h>
#include <c10/util/complex.h>

#include <algorithm>

#include "targets/support/shared_library.h"

namespace ext::host {

struct RoutineName {
  char text[8]{};

  template <size_t kLength>
  constexpr RoutineName(const char (&name)[kLength]) {
    std::copy_n(name, kLength, text);
  }
};

// By LibTorch's own handle, since the process may hold a second LAPACK, such as NumPy's.
inline void (*find_routine(const std::string& name))() {
  const SharedLibrary library(file_containing(reinterpret_cast<const void*>(&at::show_config)));
  void (*routine)() = nullptr;
  library.bind(routine, name.c_str(), "a PyTorch with LAPACK");
  return routine;
}

// Fortran takes every number by its address.
template <class Argument>
const void* by_address(const Argument& argument) {
  if constexpr (std::is_pointer_v<Argument> || std::is_null_pointer_v<Argument>) {
    return argument;
  } else {
    static_assert(!std::is_integral_v<Argument> || std::is_same_v<Argument, int> ||
                  std::is_same_v<Argument, char>);
    return &argument;
  }
}

// The names are without the letter of T.
template <class T, RoutineName kForReals, RoutineName kForComplex = kForReals>
void fortran(const auto&... arguments) {
  constexpr bool kIsComplex = c10::is_complex<T>::value;
  constexpr bool kIsDouble = std::is_same_v<typename c10::scalar_value_type<T>::type, double>;
  static void (*const routine)() =
      find_routine("sdcz"[2 * kIsComplex + kIsDouble] +
                   std::string((kIsComplex ? kForComplex : kForReals).text) + "_");
  reinterpret_cast<void (*)(decltype(by_address(arguments))...)>(routine)(by_address(arguments)...);
}

}  // namespace ext::host
