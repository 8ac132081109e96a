// The target that runs on NVIDIA GPUs.
#pragma once

#include "targets/target.h"

namespace ext::cuda {

// Throws an error whose message continues a sentence, and names the remedy.
std::unique_ptr<Target> create_target();

}  // namespace ext::cuda
