// Tidies a fused kernel.
#pragma once

#include "targets/ir/kernel.h"

namespace ext::engine {

// Drops the steps that nothing reads. Each complex operation takes its operands apart and joins its
// result; this first passes the parts from one to the next instead.
void prune(Kernel& kernel);

}  // namespace ext::engine
