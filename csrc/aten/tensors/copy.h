// Copies in every direction. The arguments have been checked, and are not empty.
#pragma once

#include <ATen/core/Tensor.h>

namespace ext::aten {

// Within one device, between dtypes that can_convert allows.
void copy_on_device(const at::Tensor& to, const at::Tensor& from, bool is_transfer = false);
bool can_convert(at::ScalarType to, at::ScalarType from);

void upload(const at::Tensor& to, const at::Tensor& from, bool non_blocking);
void download(const at::Tensor& to, const at::Tensor& from, bool non_blocking);
// Between dtypes that can_convert allows.
void copy_between_devices(const at::Tensor& to, const at::Tensor& from, bool non_blocking);

}  // namespace ext::aten
