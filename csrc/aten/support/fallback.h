// Runs operators that have no kernel here on the CPU, visibly. dispatch/ implements it.
#pragma once

#include <ATen/core/stack.h>

#include <map>

namespace c10 {
class OperatorHandle;
}

namespace ext::aten {

// `name` is an aten overload, such as "add.Tensor". Returns its results.
torch::jit::Stack fall_back(const std::string& name, torch::jit::Stack arguments);

// The same, for a call whose arguments end the stack.
void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack);

// Counts a trip through the CPU, and warns or throws as the mode says.
void note_fallback(const std::string& op);

// "warn", "error" or "allow"; TORCH_EXT_FALLBACK at first. Returns the earlier mode.
std::string set_fallback_mode(const std::string& mode);

std::map<std::string, int64_t> fallback_counts();
void reset_fallback_counts();

}  // namespace ext::aten
