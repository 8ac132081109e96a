// Every element runs every step, so each function is one polynomial over its whole range, where a
// scalar library would branch between pieces. scripts/fit_special.py defines and fits them.
#include "engine/formulas/special.h"

#include <numbers>

#include "engine/formulas/fitted.h"
#include "engine/formulas/formula.h"
#include "engine/formulas/special_tables.h"

namespace ext::engine {
namespace {

using std::numbers::pi;
using std::numbers::sqrt2;

// x / (x + middle), which takes [0, infinity] to [0, 1].
Value compressed(Value x, double middle) {
  const Value bounded = minimum(x, constant(x, 0x1p100));
  return bounded / (bounded + middle);
}

Value on_half_line(Value x, double middle, double at_zero, Tables tables) {
  const Value u = compressed(x, middle);
  return mul_add(u, polynomial(u, tables), constant(x, at_zero));
}

Value erfcx_of_positive(Value x) {
  return on_half_line(x, 4, 0.5, {kErfcxFloat32, kErfcxFloat64}) / (x + 0.5);
}

// erfinv(x) / x is smooth in the depth, -log(1 - x^2), and grows like its root.
Value root_of_depth(Value one_minus_square) { return sqrt(4 - log(one_minus_square)); }

}  // namespace

Value erfcx(Value x) {
  const Value positive = erfcx_of_positive(abs(x));
  return where(x < 0, exp(x * x) * 2 - positive, positive);
}

Value erfinv(Value x) {
  const Value root = root_of_depth(mul_add(-x, x, constant(x, 1)));
  const Value ratio = polynomial(1 / root, {kNearErfinvFloat32, kNearErfinvFloat64});
  return where(root == kInfinity, root, ratio * root) * x;
}

Value ndtri(Value p) {
  const Value root = root_of_depth(p * 4 * (1 - p));
  const Value inverse = 1 / root;
  const Value is_near = root * root < by_precision(p, 16, 36.5) + 4;
  const Value near = polynomial(inverse, {kNearErfinvFloat32, kNearErfinvFloat64});
  const Value far = polynomial(inverse, {kFarErfinvFloat32, kFarErfinvFloat64});
  return where(is_near, near, far) * root * ((p - 0.5) * (2 * sqrt2));
}

Value log_ndtr(Value x) {
  const Value t = x * (sqrt2 / 2);
  const Value scaled_tail = erfcx_of_positive(abs(t)) * 0.5;
  const Value square = t * t;
  const Value exactly_scaled = mul_add(scaled_tail, mul_add(-t, t, square), scaled_tail);
  const Value upper_tail = where(square == kInfinity, 0, exactly_scaled * exp(-square));
  return where(x < 0, log(scaled_tail) - square, log1p(-upper_tail));
}

Value digamma(Value x) {
  // Both ways out of the left half lead to digamma(1 + |x|).
  const Value a = abs(x);
  const Value of_next =
      log(a + 1) + on_half_line(a, 1.5, -std::numbers::egamma, {kDigammaFloat32, kDigammaFloat64});
  const Value fraction = x - apply(Op::Round, {x});
  const Value angle = fraction * pi;
  const Value reflection = where(fraction == 0, kNan, cos(angle) / sin(angle) * pi);
  return of_next - where(x < 0, reflection, 1 / x);
}

Value trigamma(Value x) {
  const Value a = abs(x);
  const Value of_next =
      on_half_line(a, 1.5, pi * pi / 6, {kTrigammaFloat32, kTrigammaFloat64}) / (a + 1);
  // Like CPU, this rounds the angle before it reduces it, so the poles below 0 are finite.
  const Value is_left = x < 0;
  const Value distance = where(is_left, sin(x * pi) / pi, x);
  return 1 / (distance * distance) + where(is_left, -of_next, of_next);
}

Value i0e(Value x) {
  const Value a = abs(x);
  return on_half_line(a, 6, 1, {kI0Float32, kI0Float64}) / sqrt(a + 1);
}

Value i1e(Value x) {
  const Value a = abs(x);
  const Value scaled = on_half_line(a, 8, 0.5, {kI1Float32, kI1Float64});
  return copysign(scaled * compressed(a, 1) / sqrt(a + 1), x);
}

Value i0(Value x) { return i0e(x) * exp(abs(x)); }
Value i1(Value x) { return i1e(x) * exp(abs(x)); }

}  // namespace ext::engine
