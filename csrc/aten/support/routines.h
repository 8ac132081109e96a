// Runs the targets' routines on tensors.
#pragma once

#include <ATen/core/Tensor.h>

#include "aten/support/work.h"
#include "targets/ir/routines.h"

namespace ext::aten {

// Flushes, and returns where the tensor's first element lies.
std::byte* memory_of(const at::Tensor& tensor, bool will_write = true);
void run(const Routine& routine, const at::Tensor& on_device_of);

}  // namespace ext::aten
