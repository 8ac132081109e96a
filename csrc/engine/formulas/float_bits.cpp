#include "engine/formulas/float_bits.h"

#include <cmath>

#include "engine/formulas/formula.h"

namespace ext::engine {
namespace {

DType integer_as_wide_as(DType dtype) {
  return is_half(dtype) ? DType::Int16 : dtype == DType::Float32 ? DType::Int32 : DType::Int64;
}

double mantissa_bits(Value x) { return by_precision(x, 23, 52); }
double bias(Value x) { return by_precision(x, 127, 1023); }

Value clamped(Value x, double limit) {
  return minimum(maximum(x, constant(x, -limit)), constant(x, limit));
}

// The exponent is that of a normal number.
Value power_of_two(Value like, Value exponent) {
  const Value field = cast(exponent + bias(like), integer_as_wide_as(like.dtype));
  return bit_cast(field << mantissa_bits(like), like.dtype);
}

}  // namespace

Value nextafter(Value from, Value towards) {
  const Value is_up = from < towards;
  // A zero takes the sign of its way.
  const Value start = where(from == 0, copysign(from, towards), from);
  const Value bits = bit_cast(start, integer_as_wide_as(from.dtype));
  const Value step = where(is_up == (bits < 0), -1, constant(bits, 1));
  const Value next = bit_cast(bits + step, from.dtype);
  return where(is_up | (from > towards), next, where(is_nan(from), from, towards));
}

Decomposed frexp(Value x) {
  constexpr double kLift = 64;  // makes a subnormal normal
  const Value is_small = abs(x) < 1;
  const Value bits =
      bit_cast(abs(where(is_small, x * std::exp2(kLift), x)), integer_as_wide_as(x.dtype));
  const Value field = cast(bits >> mantissa_bits(x), DType::Int32);
  const Value exponent = field - where(is_small, kLift + bias(x) - 1, constant(field, bias(x) - 1));
  const Value fraction = bits & (std::exp2(mantissa_bits(x)) - 1);
  const Value mantissa = bit_cast(fraction | bit_cast(constant(x, 0.5), bits.dtype), x.dtype);
  const Value is_ordinary = (x != 0) & is_finite(x);
  return {where(is_ordinary, copysign(mantissa, x), x), where(is_ordinary, exponent, 0)};
}

// In two factors, of which only the second can round.
Value ldexp(Value x, Value exponent) {
  const Decomposed parts = frexp(x);
  const Value bounded = cast(clamped(cast(exponent, DType::Float32), 4096), DType::Int32);
  const Value total = clamped(parts.exponent + bounded, bias(x) + 64);
  const Value half = total >> 1;
  return parts.mantissa * power_of_two(x, half) * power_of_two(x, total - half);
}

}  // namespace ext::engine
