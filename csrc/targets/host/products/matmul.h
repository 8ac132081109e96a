// Products of matrices that lie in memory.
#pragma once

#include "targets/ir/kernel.h"

namespace ext::host {

// In floating point.
void multiply(const BoundKernel& bound, const Product& product);

}  // namespace ext::host
