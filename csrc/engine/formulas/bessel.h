// Bessel and Airy functions of a Float32 or Float64 value. special.h has I0 and I1.
#pragma once

#include "engine/graph/value.h"

namespace ext::engine {

Value bessel_j0(Value x);
Value bessel_j1(Value x);
Value bessel_y0(Value x);
Value bessel_y1(Value x);
Value spherical_bessel_j0(Value x);

// Modified Bessel functions of the second kind, and the same times e^x.
Value k0(Value x);
Value k1(Value x);
Value k0e(Value x);
Value k1e(Value x);

Value airy_ai(Value x);

}  // namespace ext::engine
