// The LAPACK inside LibTorch, on our memory.
#pragma once

#include "targets/ir/kernel.h"

namespace ext::host {

void solve_by_lapack(const BoundKernel& bound, const Solver& solver);

}  // namespace ext::host
