// Tidies a fused kernel.
#pragma once

#include "targets/kernel.h"

namespace ext::engine {

// Each complex operation takes its operands apart and joins its result. This passes the parts from
// one to the next instead, and drops the steps that nothing reads.
void prune_complex_steps(Kernel& kernel);

}  // namespace ext::engine
