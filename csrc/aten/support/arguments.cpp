#include "aten/support/arguments.h"

#include "runtime/streams.h"

namespace ext::aten {
namespace {

bool may_be_on_cpu(const c10::Argument& argument, const c10::IValue& value,
                   const at::Tensor& tensor) {
  return !is_marked_mutable(argument) &&
         (tensor.dim() == 0 || value.isOptionalTensorList() ||
          argument.name().ends_with("lengths") || argument.name() == "batch_sizes");
}

}  // namespace

c10::IValue map_tensors(const c10::IValue& value,
                        c10::function_ref<at::Tensor(const at::Tensor&)> map) {
  if (value.isTensor()) {
    return value.toTensor().defined() ? c10::IValue(map(value.toTensor())) : value;
  }
  if (!value.isTensorList() && !value.isOptionalTensorList()) {
    return value;
  }
  c10::impl::GenericList mapped(value.toList().elementType());
  for (const c10::IValue& element : value.toListRef()) {
    mapped.push_back(map_tensors(element, map));
  }
  return mapped;
}

c10::Device device_of_call(const c10::FunctionSchema& schema, at::ArrayRef<c10::IValue> values) {
  std::optional<c10::Device> device;
  for (const c10::IValue& value : values) {
    for_each_tensor(value, [&](const at::Tensor& tensor) {
      device = !device && tensor.is_privateuseone() ? tensor.device() : device;
    });
    device = !device && value.isDevice() && value.toDevice().is_privateuseone() ? value.toDevice()
                                                                                : device;
  }
  const c10::Device ours = runtime::to_c10(runtime::resolve_device(device ? device->index() : -1));
  for (size_t i = 0; i < values.size(); ++i) {
    for_each_tensor(values[i], [&](const at::Tensor& tensor) {
      TORCH_CHECK(tensor.device() == ours ||
                      (tensor.is_cpu() && may_be_on_cpu(schema.arguments()[i], values[i], tensor)),
                  "Expected all tensors to be on the same device, but found at least two devices, ",
                  ours, " and ", tensor.device(), "! (when checking argument ",
                  schema.arguments()[i].name(), " of ", schema.name(), ")");
    });
  }
  return ours;
}

}  // namespace ext::aten
