#pragma once

#include <string>

#include "targets/host/jit/loop_spec.h"

namespace ext::host {

// A module in LLVM's assembly language, whose function `name` is a LoopCode.
std::string write_loop(const LoopSpec& spec, std::string_view name, int register_bytes);

}  // namespace ext::host
