// Special functions of a Float32 or Float64 value.
#pragma once

#include "engine/graph/value.h"

namespace ext::engine {

Value erfcx(Value x);
Value erfinv(Value x);
// The inverse and the logarithm of the normal distribution function.
Value ndtri(Value p);
Value log_ndtr(Value x);

Value digamma(Value x);
Value trigamma(Value x);

// Modified Bessel functions of the first kind, and the same times e^-|x|.
Value i0(Value x);
Value i1(Value x);
Value i0e(Value x);
Value i1e(Value x);

}  // namespace ext::engine
