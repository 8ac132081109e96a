// Keys' cubic convolution kernel, whose slope at a distance of 1 is `a`.
#pragma once

#include "engine/graph/value.h"

namespace ext::aten {

// What PyTorch takes without antialiasing.
constexpr double kSharpCubic = -0.75;

// At a distance up to 1, and from 1 to 2.
inline engine::Value near_cubic(engine::Value x, double a) {
  return mul_add(mul_add(constant(x, a + 2), x, constant(x, -(a + 3))) * x, x, constant(x, 1));
}

inline engine::Value far_cubic(engine::Value x, double a) {
  const engine::Value inner = mul_add(constant(x, a), x, constant(x, -5 * a));
  return mul_add(mul_add(inner, x, constant(x, 8 * a)), x, constant(x, -4 * a));
}

// The weight of one of four neighbours, where the second lies `fraction` before the point.
inline engine::Value cubic_weight(int tap, engine::Value fraction) {
  const engine::Value near = tap < 2 ? fraction : 1 - fraction;
  return tap == 1 || tap == 2 ? near_cubic(near, kSharpCubic) : far_cubic(near + 1, kSharpCubic);
}

// Its derivative by the fraction.
inline engine::Value cubic_slope(int tap, engine::Value fraction) {
  constexpr double kA = kSharpCubic;
  const engine::Value x = tap < 2 ? fraction : 1 - fraction;
  const engine::Value slope = tap == 1 || tap == 2 ? (x * (3 * kA + 6) - (2 * kA + 6)) * x
                                                   : (x * (3 * kA) - 4 * kA) * x + kA;
  return tap < 2 ? slope : -slope;
}

}  // namespace ext::aten
