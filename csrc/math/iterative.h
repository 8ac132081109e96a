// The operations that loop.
//
// On the host a loop goes on while `any` lane of a pack needs it, and leaves the finished lanes as
// they are, so that no result depends on its neighbours. Lanes that only pad a tile hold anything,
// so every loop must end soon whatever its operands.
#pragma once

#include "math/incomplete_gamma.h"
#include "math/orthogonal.h"
#include "math/samplers.h"
#include "math/zeta.h"
