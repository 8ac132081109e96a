#include "engine/formulas/complex_functions.h"

#include <cmath>
#include <numbers>

#include "engine/formulas/formula.h"

namespace ext::engine {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

// Beyond this, adding 1 changes nothing in either dtype, and the square is still a float.
constexpr double kHuge = 0x1p56;

Value has_infinity(Parts z) { return is_infinite(z.re) | is_infinite(z.im); }

// Splits e^x into three factors, so that its product with a small number does not overflow.
class Exponential {
 public:
  explicit Exponential(Value x) : rest_(x), is_split_(x > limit()) {
    for (Value& factor : factors_) {
      const Value is_large = rest_ > limit();
      factor = where(is_large, std::exp(limit()), constant(x, 1));
      rest_ = where(is_large, rest_ - limit(), rest_);
    }
  }

  // The logarithm of the third factor, which the caller supplies.
  Value rest() const { return rest_; }
  Value is_split() const { return is_split_; }
  Value product(Value small, Value third) const {
    return small * factors_[0] * factors_[1] * third;
  }

 private:
  double limit() const { return by_precision(rest_, 88, 709); }

  Value rest_;
  Value is_split_;
  std::array<Value, 2> factors_{};
};

// (sinh x cos y, cosh x sin y), or with sinh and cosh exchanged.
Parts hyperbolic(Parts z, bool is_sinh) {
  const Exponential scale(abs(z.re));
  const Value less_one = expm1(scale.rest());
  const Value power = less_one + 1;
  const Value odd = where(scale.is_split(), power, less_one + less_one / power);
  const Value even = where(scale.is_split(), power, power + 1 / power);
  const Value sinh_x = copysign(odd * 0.5, z.re);
  const Value cosh_x = even * 0.5;
  return {scale.product(cos(z.im), is_sinh ? sinh_x : cosh_x),
          scale.product(sin(z.im), is_sinh ? cosh_x : sinh_x)};
}

// x^2 + y^2 - 1, with the rounding errors of the squares added back.
Value excess_over_one(Value longer, Value shorter) {
  const Value first = longer * longer;
  const Value second = shorter * shorter;
  const Value lost = mul_add(longer, longer, -first) + mul_add(shorter, shorter, -second);
  return ((first - 1) + second) + lost;
}

Value log_of_magnitude(Parts z) {
  const Value a = abs(z.re);
  const Value b = abs(z.im);
  const Value longer = maximum(a, b);
  const Value shorter = minimum(a, b);
  const Value ratio = where(longer == 0, 0, shorter / longer);
  const Value is_near_one = (longer > 0.5) & (longer < 2);
  const Value excess = where(is_near_one, excess_over_one(longer, shorter), ratio * ratio);
  const Value result = where(is_near_one, 0, log(longer)) + log1p(excess) * 0.5;
  return where((a == kInfinity) | (b == kInfinity), kInfinity, result);
}

// A product that is infinite if a factor is, even where the plain formula gives only NaN.
Parts product_keeping_infinity(Parts a, Parts b) {
  const auto direction = [](Parts z, Value is_unbounded) -> Parts {
    const auto part = [&](Value x) {
      const Value unit = cast(is_infinite(x), x.dtype);
      return where(is_unbounded | is_nan(x), copysign(unit, x), x);
    };
    return {part(z.re), part(z.im)};
  };
  const Parts plain = product(a, b);
  const Value first = has_infinity(a);
  const Value second = has_infinity(b);
  const Parts towards = product(direction(a, first), direction(b, second));
  const Value is_lost = is_nan(plain.re) & is_nan(plain.im) & (first | second);
  return {where(is_lost, towards.re * kInfinity, plain.re),
          where(is_lost, towards.im * kInfinity, plain.im)};
}

// asin z = atan2(x, adjacent) + i height and acos z = atan2(adjacent, x) - i height, by Kahan's
// formulas over the roots of 1 - z and 1 + z.
struct Arc {
  Value adjacent;
  Value height;
};

Arc arc_of(Parts z) {
  const Value a = abs(z.re);
  const Value b = abs(z.im);
  const Parts below = sqrt({1 - a, b});
  const Parts above = sqrt({1 + a, b});
  const Value is_huge = (a > kHuge) | (b > kHuge);
  const Value adjacent = where(is_huge, b, below.re * above.re + below.im * above.im);
  // The height is asinh(t), or log(2 |z|).
  const Value t = below.re * above.im + below.im * above.re;
  const Value square = t * t;
  const Value logarithm = log1p(
      where(is_huge, apply(Op::Hypot, {a * 0.5, b * 0.5}), t + square / (1 + sqrt(1 + square))));
  return {where(a == 0, 1, adjacent),
          copysign(where(is_huge, logarithm + 2 * ln2, logarithm), z.im)};
}

}  // namespace

Parts sqrt(Parts z) {
  const Value a = abs(z.re);
  const Value b = abs(z.im);
  // Scaled away from both overflow and the subnormals.
  const Value is_large = (a > 1) | (b > 1);
  const Value scale = where(is_large, 0x1p-3, constant(a, 0x1p59));
  const Value x = a * scale;
  const Value root =
      sqrt(apply(Op::Hypot, {x, b * scale}) + x) * where(is_large, 2, constant(a, 0x1p-30));
  const Value is_vertical = b == kInfinity;
  const Value longer = where(is_vertical, b, root);
  const Value shorter = where(is_vertical | (root == 0), b, b / (root + root));
  const Value is_left = z.re < 0;
  return {where(is_left, shorter, longer), copysign(where(is_left, longer, shorter), z.im)};
}

Parts exp(Parts z) {
  const Exponential scale(z.re);
  const Value third = exp(scale.rest());
  const Value has_no_angle = is_infinite(z.re) & !is_finite(z.im);
  const Value stays_on_axis = (z.im == 0) | (has_no_angle & (z.re < 0));
  return {where(has_no_angle, third, scale.product(cos(z.im), third)),
          where(stays_on_axis, copysign(0, z.im), scale.product(sin(z.im), third))};
}

// cos y - 1 is -2 sin^2(y / 2), which does not cancel.
Parts expm1(Parts z) {
  const Value half_sine = sin(z.im * 0.5);
  return {expm1(z.re) * cos(z.im) - 2 * half_sine * half_sine, exp(z.re) * sin(z.im)};
}

Parts log(Parts z) { return {log_of_magnitude(z), atan2(z.im, z.re)}; }

Parts log1p(Parts z) {
  const Parts far = log({z.re + 1, z.im});
  const Value excess = mul_add(z.re, z.re + 2, z.im * z.im);
  const Value re = where(maximum(abs(z.re), abs(z.im)) < 0.25, log1p(excess) * 0.5, far.re);
  // Annex G has no log1p. CPU's lets a NaN win over an infinity.
  return {where(is_nan(far.im), far.im, re), far.im};
}

// The exponential magnifies the logarithm's error, so Float32 computes in Float64.
Parts pow(Parts base, Parts exponent) {
  const auto in = [](DType dtype, Parts z) -> Parts {
    return {cast(z.re, dtype), cast(z.im, dtype)};
  };
  const Parts logarithm = log(in(DType::Float64, base));
  return in(base.re.dtype, exp(product_keeping_infinity(in(DType::Float64, exponent), logarithm)));
}

Parts sinh(Parts z) {
  const Parts plain = hyperbolic(z, /*is_sinh=*/true);
  const Value keeps_size = ((z.re == 0) | is_infinite(z.re)) & !is_finite(z.im);
  return {where(keeps_size, where(z.re == 0, z.re, kInfinity), plain.re),
          where(z.im == 0, z.im, plain.im)};
}

Parts cosh(Parts z) {
  const Parts plain = hyperbolic(z, /*is_sinh=*/false);
  const Value has_no_angle = !is_finite(z.im);
  const Value on_axis = where(z.im == 0, z.im * copysign(1, z.re), plain.im);
  return {where(has_no_angle & is_infinite(z.re), kInfinity, plain.re),
          where(has_no_angle & (z.re == 0), 0, on_axis)};
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), with both sides times 4 e^(-2|x|).
Parts tanh(Parts z) {
  const Value exponent = abs(z.re) * -2;
  const Value decay = exp(exponent);
  const Value rise = expm1(exponent);
  const Value cosine = cos(z.im);
  const Value weight = decay * 4 * cosine;
  const Value divisor = mul_add(rise, rise, weight * cosine);
  const Value re = copysign(rise * (decay + 1) / divisor, z.re);
  const Value is_level = is_infinite(z.re);
  const Value stays_on_axis = (z.im == 0) | (is_level & !is_finite(z.im));
  return {where(is_level, copysign(1, z.re), where(z.re == 0, z.re, re)),
          where(stays_on_axis, copysign(0, z.im), weight / divisor * sin(z.im))};
}

Parts asin(Parts z) {
  const Arc arc = arc_of(z);
  return {atan2(z.re, arc.adjacent), arc.height};
}

Parts acos(Parts z) {
  const Arc arc = arc_of(z);
  return {atan2(arc.adjacent, z.re), -arc.height};
}

Parts acosh(Parts z) {
  const Arc arc = arc_of(z);
  return {abs(arc.height), copysign(atan2(arc.adjacent, z.re), z.im)};
}

Parts atanh(Parts z) {
  const Value a = abs(z.re);
  const Value b = abs(z.im);
  const Value gap = 1 - a;
  const Value square = b * b;
  // Next to the pole the square underflows, and far out it overflows. There atanh is 1 / z.
  const Value moderate = where((gap == 0) & (b < 1 / kHuge), (ln2 - log(b)) * 0.5,
                               log1p(a * 4 / mul_add(gap, gap, square)) * 0.25);
  const Value half_size = apply(Op::Hypot, {a * 0.5, b * 0.5});
  const Value distant = where(half_size == kInfinity, 0, a * 0.25 / half_size / half_size);
  const Value is_huge = half_size > kHuge;
  const Value angle = atan2(b + b, gap * (1 + a) - square) * 0.5;
  return {copysign(where(a == 0, 0, where(is_huge, distant, moderate)), z.re),
          copysign(where(is_huge & !is_nan(b), pi / 2, angle), z.im)};
}

}  // namespace ext::engine
