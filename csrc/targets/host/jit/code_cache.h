// The process's generated loops, and when to make them.
#pragma once

#include <string>

#include "targets/host/jit/loop_spec.h"

namespace ext::host {

// TORCH_EXT_JIT's choices.
enum class JitMode { Hot, Always, Never };

// Never, where the loops of the processor's baseline are in use.
JitMode jit_mode();
// Returns the earlier setting.
std::string set_jit_mode(const std::string& name);

// Of the vectors that generated code uses.
int register_bytes();

// Null without LLVM, without memory for it, or once the process has its share of code.
LoopCode code_of(const LoopSpec& spec);

int64_t compiled_loops();
// Returns the earlier limit.
int64_t set_most_loops(int64_t count);

}  // namespace ext::host
