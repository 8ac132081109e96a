// The target that runs on NVIDIA GPUs.
#pragma once

#include <c10/util/Exception.h>

#include "targets/target.h"

namespace ext::cuda {

// The machine has no GPU, as opposed to one that cannot be used.
class NoGpu : public c10::Error {
 public:
  explicit NoGpu(std::string message) : c10::Error(std::move(message)) {}
};

// Throws an error whose message continues a sentence, and names the remedy.
std::unique_ptr<Target> create_target();

}  // namespace ext::cuda
