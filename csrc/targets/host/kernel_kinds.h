// The host's implementation of each kind of kernel. They return when the work is done.
#pragma once

#include "targets/kernel.h"

namespace ext::host {

void run_map(const Kernel& kernel, const Bindings& bindings);
void run_reduce(const Program& body, const Reduction& reduction, const Bindings& bindings);

}  // namespace ext::host
