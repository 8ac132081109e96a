// How a sample moves with its distribution's shape, while its quantile stays: what rsample's
// gradient needs. They are the approximations of Jankowiak and Obermeyer, "Pathwise derivatives
// beyond the reparameterization trick", with the ranges and coefficients of PyTorch's. All values
// are Float64.
#pragma once

#include "engine/graph/value.h"

namespace ext::engine {

Value gamma_slope(Value shape, Value x);
// Of a beta variable with the shapes `shape` and `total - shape`.
Value beta_slope(Value x, Value shape, Value total);

}  // namespace ext::engine
