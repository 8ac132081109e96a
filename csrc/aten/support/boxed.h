// Kernels for `define` that take their arguments boxed.
#pragma once

#include "aten/support/define.h"

namespace ext::aten {

// The outputs are the arguments that the schema marks as written. All tensors are checked to be on
// one device; those that may be on the CPU, such as numbers and indices, arrive on the device.
using BoxedKernel = std::function<void(Outputs&, c10::IValue* arguments)>;
void define(torch::Library& library, const Overloads& names, BoxedKernel kernel);
inline void define_pure(torch::Library& library, Overloads names, BoxedKernel kernel) {
  names.is_pure = true;
  define(library, names, std::move(kernel));
}

// The kernel that ATen shares between its devices, and registers only for those. Such a kernel
// touches no data: it checks, and calls other operators or a dispatch stub that we supply.
struct SharedWithCpu {};
void define(torch::Library& library, const Overloads& names, SharedWithCpu);

// The same among its sparse kernels, in a library for COO or for compressed tensors. Arguments
// arrive as they are, on any device. `names` are overloads, with spaces between them.
struct SharedWithSparseCpu {};
void define(torch::Library& library, std::string_view names, SharedWithSparseCpu);

namespace detail {

template <class T>
decltype(auto) unbox(c10::IValue& value) {
  if constexpr (std::is_same_v<T, at::Tensor>) {
    return value.toTensor();
  } else if constexpr (std::is_same_v<T, std::optional<at::Tensor>>) {
    return value.isNone() || !value.toTensor().defined() ? T() : T(value.toTensor());
  } else if constexpr (std::is_same_v<T, at::IntArrayRef>) {
    return value.toDimVector();
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return value.toStringView();
  } else {
    return value.to<T>();
  }
}

}  // namespace detail

// For operators whose work dwarfs the boxing. It takes any signature at little cost to the build.
template <class... Args>
BoxedKernel boxed(void (*kernel)(Outputs&, Args...)) {
  return [kernel](Outputs& outputs, c10::IValue* arguments) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      kernel(outputs, detail::unbox<std::decay_t<Args>>(arguments[kIndex])...);
    }(std::index_sequence_for<Args...>());
  };
}

}  // namespace ext::aten
