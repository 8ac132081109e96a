// Functions of a floating-point value's representation. All are exact.
#pragma once

#include "engine/graph/value.h"

namespace ext::engine {

Value nextafter(Value from, Value towards);

struct Decomposed {
  Value mantissa;  // in [0.5, 1), or the value itself if that is 0 or not finite
  Value exponent;  // Int32
};

// Both take Float32 or Float64.
Decomposed frexp(Value x);
// The exponent is of any integer dtype.
Value ldexp(Value x, Value exponent);

}  // namespace ext::engine
