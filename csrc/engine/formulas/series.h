// Functions around the operations of math/iterative.h, with CPU's results at the edges. They take
// Float32 or Float64, and compute in Float64.
#pragma once

#include <optional>

#include "engine/graph/value.h"

namespace ext::engine {

Value zeta(Value x, Value q);
// Of an order of 2 or more.
Value polygamma(int64_t order, Value x);

// The regularized incomplete gamma functions.
Value lower_gamma(Value a, Value x);
Value upper_gamma(Value a, Value x);

enum class Orthogonal { T, U, V, W, Hermite, HermiteE, Laguerre, Legendre };

// The whole part of a degree, in Float64. It is -1 where CPU's polynomials are 0.
Value whole_degree(Value n);
// `longest` is the largest whole degree of all elements. It keeps the lanes that only pad a tile
// from taking longer than the others.
Value orthogonal_polynomial(Orthogonal family, Value x, Value n, std::optional<Value> longest);

}  // namespace ext::engine
