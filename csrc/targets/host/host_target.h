// The target that runs on the host's vector units.
#pragma once

#include "targets/target.h"

namespace ext::host {

// TORCH_EXT_HOST_DEVICES.
int wanted_devices();
std::unique_ptr<Target> create_target();

}  // namespace ext::host
