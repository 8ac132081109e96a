// Each function has one form near 0 and another far from it. Every element computes both.
#include "engine/formulas/bessel.h"

#include <numbers>

#include "engine/formulas/bessel_tables.h"
#include "engine/formulas/fitted.h"
#include "engine/formulas/formula.h"

#define EXT_FITTED(x, Name) polynomial(x, {k##Name##Float32, k##Name##Float64})

namespace ext::engine {
namespace {

using std::numbers::inv_pi;
using std::numbers::inv_sqrtpi;

constexpr double kFarOscillating = 4;
constexpr double kFarDecaying = 2;

Value near_argument(Value x, double far) { return x * x * (1 / (far * far)); }

Value near_j0(Value u) { return mul_add(u, EXT_FITTED(u, NearJ0), constant(u, 1)); }
Value near_j1(Value x, Value u) { return x * mul_add(u, EXT_FITTED(u, NearJ1), constant(u, 0.5)); }

// Hankel's form. The phase is taken from sin(x) and cos(x), since a sum with x would round it.
Value far_bessel(Value x, int order, bool is_second_kind) {
  const Value inverse = 1 / x;
  const Value s = inverse * inverse;
  const Value p = order == 0 ? EXT_FITTED(s, HankelP0) : EXT_FITTED(s, HankelP1);
  const Value q = (order == 0 ? EXT_FITTED(s, HankelQ0) : EXT_FITTED(s, HankelQ1)) * inverse;
  const Value sine = sin(x);
  const Value cosine = cos(x);
  // Each order, and the second kind, lag a quarter turn more.
  const int lag = order + (is_second_kind ? 1 : 0);
  const Value wave =
      lag == 1 ? mul_add(p + q, sine, (q - p) * cosine) : mul_add(p + q, cosine, (p - q) * sine);
  return wave * (lag == 2 ? -inv_sqrtpi : inv_sqrtpi) / sqrt(x);
}

Value near_k(Value x, int order) {
  const Value u = near_argument(x, kFarDecaying);
  // Half of the smallest number would vanish.
  const Value is_tiny = x < 1e-30;
  const Value logarithm =
      log(where(is_tiny, x, x * 0.5)) - where(is_tiny, constant(x, std::numbers::ln2), 0);
  const Value result =
      order == 0 ? EXT_FITTED(u, NearK0) - logarithm * EXT_FITTED(u, NearI0)
                 : mul_add(logarithm * x, EXT_FITTED(u, NearI1), EXT_FITTED(u, NearK1) / x);
  return where(x == 0, kInfinity, result);
}

Value far_scaled_k(Value x, int order) {
  const Value t = 1 / (x + 2);
  return (order == 0 ? EXT_FITTED(t, FarK0) : EXT_FITTED(t, FarK1)) / sqrt(x);
}

Value k_of_order(Value x, int order) {
  return where(x <= kFarDecaying, near_k(x, order), far_scaled_k(x, order) * exp(-x));
}

Value scaled_k_of_order(Value x, int order) {
  return where(x <= kFarDecaying, near_k(x, order) * exp(x), far_scaled_k(x, order));
}

}  // namespace

Value bessel_j0(Value x) {
  const Value a = abs(x);
  return where(a <= kFarOscillating, near_j0(near_argument(x, kFarOscillating)),
               far_bessel(a, 0, /*is_second_kind=*/false));
}

Value bessel_j1(Value x) {
  const Value a = abs(x);
  return where(a <= kFarOscillating, near_j1(x, near_argument(x, kFarOscillating)),
               far_bessel(a, 1, /*is_second_kind=*/false) * copysign(1, x));
}

Value bessel_y0(Value x) {
  const Value u = near_argument(x, kFarOscillating);
  const Value near = mul_add(log(x) * (2 * inv_pi), near_j0(u), EXT_FITTED(u, NearY0));
  return where(x <= kFarOscillating, near, far_bessel(x, 0, /*is_second_kind=*/true));
}

Value bessel_y1(Value x) {
  const Value u = near_argument(x, kFarOscillating);
  const Value regular = mul_add(log(x) * (2 * inv_pi), near_j1(x, u), x * EXT_FITTED(u, NearY1));
  const Value near = where(x == 0, -kInfinity, regular - 2 * inv_pi / x);
  return where(x <= kFarOscillating, near, far_bessel(x, 1, /*is_second_kind=*/true));
}

Value spherical_bessel_j0(Value x) {
  return where(x == 0, 1, where(is_infinite(x), 0, sin(x) / x));
}

Value k0(Value x) { return k_of_order(x, 0); }
Value k1(Value x) { return k_of_order(x, 1); }
Value k0e(Value x) { return scaled_k_of_order(x, 0); }
Value k1e(Value x) { return scaled_k_of_order(x, 1); }

Value airy_ai(Value x) {
  // The phase, or the exponent, grows faster than x. So it is a double.
  const Value size = abs(cast(x, DType::Float64));
  const Value root = sqrt(size);
  const Value exact = size * 2 * root / 3;
  const Value phase = where(x < 0, exact, 0) + std::numbers::pi / 4;
  const Value zeta = cast(exact, x.dtype);
  const Value inverse = 1 / zeta;
  const Value s = inverse * inverse;
  const Value wave = EXT_FITTED(s, AiryP) * cast(sin(phase), x.dtype) -
                     EXT_FITTED(s, AiryQ) * inverse * cast(cos(phase), x.dtype);
  const Value decay = EXT_FITTED(1 / (zeta + 2), FarAiry) * cast(exp(-exact), x.dtype);
  const Value far = where(x < 0, wave, decay) / sqrt(cast(root, x.dtype));
  // CPU has no value at either infinity.
  return where((x >= -4) & (x <= 1), EXT_FITTED(x, NearAiry), where(is_finite(x), far, kNan));
}

}  // namespace ext::engine
