// Like define, for operators whose work dwarfs the boxing of their arguments. It takes any
// signature at little cost to the build, and checks that the tensors are on one device.
#pragma once

#include "aten/support/define.h"

namespace ext::aten {

using BoxedKernel = std::function<void(Outputs&, c10::IValue* arguments)>;

// The outputs are the arguments that the schema marks as written. The tensors that may be on the
// CPU, such as numbers and indices, arrive on the device.
void define_boxed(torch::Library& library, const Overloads& names, const BoxedKernel& kernel);

// For operators whose kernel ATen shares between its devices, and registers only for those. Such a
// kernel touches no data: it checks, and calls other operators or a dispatch stub that we supply.
void define_shared(torch::Library& library, std::initializer_list<const char*> names);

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

template <class... Args>
void define_boxed(torch::Library& library, const Overloads& names,
                  void (*kernel)(Outputs&, Args...)) {
  define_boxed(library, names, BoxedKernel([kernel](Outputs& outputs, c10::IValue* arguments) {
                 [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
                   kernel(outputs, detail::unbox<std::decay_t<Args>>(arguments[kIndex])...);
                 }(std::index_sequence_for<Args...>());
               }));
}

}  // namespace ext::aten
