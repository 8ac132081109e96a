// The tensors among the arguments of a boxed call.
#pragma once

#include <ATen/core/function_schema.h>
#include <c10/util/FunctionRef.h>

namespace ext::aten {

// The device that a call is on. Throws if a tensor is on another, unless it is one of those that
// accelerators take from the CPU: a number, an index or a sequence length.
c10::Device device_of_call(const c10::FunctionSchema& schema, at::ArrayRef<c10::IValue> values);

// Replaces each defined tensor in an argument or result, also inside a list.
c10::IValue map_tensors(const c10::IValue& value,
                        c10::function_ref<at::Tensor(const at::Tensor&)> map);

template <class Visit>
void for_each_tensor(const c10::IValue& value, Visit visit) {
  map_tensors(value, [&](const at::Tensor& tensor) {
    visit(tensor);
    return tensor;
  });
}

inline bool is_marked_mutable(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

}  // namespace ext::aten
