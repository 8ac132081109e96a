// What formulas of many steps are written with.
#pragma once

#include <limits>

#include "engine/graph/value.h"

namespace ext::engine {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline Value sqrt(Value x) { return apply(Op::Sqrt, {x}); }
inline Value expm1(Value x) { return apply(Op::Expm1, {x}); }
inline Value log1p(Value x) { return apply(Op::Log1p, {x}); }
inline Value sin(Value x) { return apply(Op::Sin, {x}); }
inline Value cos(Value x) { return apply(Op::Cos, {x}); }
inline Value atan2(Value y, Value x) { return apply(Op::Atan2, {y, x}); }
inline Value copysign(Value size, Value sign) { return apply(Op::Copysign, {size, sign}); }
inline Value copysign(double size, Value sign) { return copysign(constant(sign, size), sign); }
inline Value is_infinite(Value x) { return abs(x) == kInfinity; }
inline Value is_finite(Value x) { return abs(x) < kInfinity; }

inline Value where(Value condition, double if_true, Value if_false) {
  return where(condition, constant(if_false, if_true), if_false);
}
inline Value where(Value condition, Value if_true, double if_false) {
  return where(condition, if_true, constant(if_true, if_false));
}

// Where the shorter side is negligible, CUDA's hypot can round the largest number up to infinity.
inline Value hypotenuse(Value a, Value b) {
  const Value first = abs(a);
  const Value second = abs(b);
  const Value longer = maximum(first, second);
  return where(minimum(first, second) < longer * 0x1p-30, longer, apply(Op::Hypot, {a, b}));
}

// One of two numbers, by whether the formula computes in Float32 or in Float64.
inline double by_precision(Value like, double in_float32, double in_float64) {
  return like.dtype == DType::Float32 ? in_float32 : in_float64;
}

}  // namespace ext::engine
