// CPU copies of device tensors that keep their strides and how they overlap one another.
#pragma once

#include <ATen/core/Tensor.h>

#include <unordered_map>
#include <vector>

namespace ext::aten {

class CpuMirror {
 public:
  // Copies, of each storage, the bytes that these tensors span.
  explicit CpuMirror(const std::vector<at::Tensor>& tensors);

  // The same CPU tensor each time for the same device tensor.
  const at::Tensor& twin_of(const at::Tensor& tensor) const;
  // Gives the device tensor its twin's sizes, strides and values.
  void write_back(const at::Tensor& tensor) const;

 private:
  std::unordered_map<const c10::TensorImpl*, at::Tensor> twins_;
};

// A device tensor with the CPU tensor's strides and values.
at::Tensor to_device_as_is(const at::Tensor& cpu, c10::Device device);

}  // namespace ext::aten
