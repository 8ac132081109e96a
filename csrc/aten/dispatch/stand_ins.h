// Runs native operators on complex32 and float8 tensors, with another dtype in their place.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace ext::aten {

// The call's arguments end the stack. Returns false, and leaves them, unless it is such a call.
bool run_with_stand_ins(const c10::OperatorHandle& op, torch::jit::Stack* stack);

}  // namespace ext::aten
