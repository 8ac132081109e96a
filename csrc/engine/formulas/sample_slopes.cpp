#include "engine/formulas/sample_slopes.h"

#include <array>
#include <span>

#include "engine/formulas/formula.h"
#include "engine/formulas/special.h"

namespace ext::engine {
namespace {

// A polynomial in several variables. Powers ascend, those of the last variable the quickest.
struct Variable {
  Value x;
  size_t powers;
};

Value surface(std::span<const double> coefficients, std::span<const Variable> variables) {
  const auto [x, powers] = variables[0];
  const size_t step = coefficients.size() / powers;
  const auto factor = [&, like = x](size_t power) {
    return step == 1 ? constant(like, coefficients[power])
                     : surface(coefficients.subspan(power * step, step), variables.subspan(1));
  };
  Value sum = factor(powers - 1);
  for (size_t power = powers - 1; power-- > 0;) {
    sum = mul_add(sum, x, factor(power));
  }
  return sum;
}

// clang-format off
constexpr double kGammaAbove[] = {
    0.16009398, -0.094634809, 0.025146376, -0.0030648343,
    0.53487893, 0.1298071, 0.065735949, -0.0015649758,
    0.040121004, -0.0065914022, -0.0026286047, -0.0013441777};
constexpr double kGammaBelow[] = {
    1, 0.32668115, 0.10406089, 0.0014179084,
    0.16639465, 0.020070113, -0.0035938915, -0.00058392623,
    0.017050642, -0.0021309326, 0.00085092367, -1.5247877e-07};
constexpr double kBetaAbove[] = {
    1.003668233, -0.01061107488, -0.0657888334, 0.01201642863,
    0.6336835991, -0.3557432599, 0.05486251648, -0.001465281033,
    -0.03276231906, 0.004474107445, 0.002429354597, -0.0001557569013,
    0.221950385, -0.3187676331, 0.01799915743, 0.01074823814,
    -0.2951249643, 0.06219954479, 0.01535556598, 0.001550077057,
    0.02155310298, 0.004170831599, 0.001292462449, 6.976601077e-05,
    -0.05980841433, 0.008441916499, 0.01085618172, 0.002319392565,
    0.02911413504, 0.01400243777, -0.002721828457, 0.000751041181,
    0.005900514878, -0.001936558688, -9.495446725e-06, 5.385558597e-05};
constexpr double kBetaBelow[] = {
    1, -0.02924021934, -0.04438342661, 0.007285809825,
    0.6357567472, -0.3473456711, 0.05454656494, -0.002407477521,
    -0.03301322327, 0.004845219414, 0.00231480583, -0.0002307248149,
    0.5925320577, -0.1757678135, 0.01505928619, 0.000564515273,
    0.1014815858, -0.06589186703, 0.01272886114, -0.0007316646956,
    -0.007258481865, 0.001096195486, 0.0003934994223, -4.12701925e-05,
    0.06469649321, -0.0236701437, 0.002902096474, -5.896963079e-05,
    0.001925008108, -0.002869809258, 0.0008000589141, -6.063713228e-05,
    -0.0003477407336, 6.959756487e-05, 1.097287507e-05, -1.650964693e-06};
// clang-format on

Value zero_for_nan(Value x) { return where(is_nan(x), 0, x); }
Value to_minus_three_halves(Value x) { return 1 / (x * sqrt(x)); }
Value stirlings_factor(Value z) { return 1 + (1 + 1 / (z * 24)) / (z * 12); }

// The derivative of the distribution function's power series, whose terms have x^(shape + k).
Value series_in_shape(Value shape, Value shift, int terms, auto ratio) {
  Value sum = (shift + 1 / shape) / shape;
  Value term = constant(shape, 1);
  for (int k = 1; k < terms; ++k) {
    term = term * ratio(k);
    const Value inverse = 1 / (shape + k);
    sum = mul_add(term * inverse, shift + inverse, sum);
  }
  return sum;
}

Value gamma_saddle(Value a, Value x, Value log_ratio) {
  const Value gap = a - x;
  const Value root = sqrt(a * 8);
  const Value bend = copysign(to_minus_three_halves(-gap - a * log_ratio), -gap);
  const Value terms = log_ratio * (root / gap + bend) - 4 / root * (a + x) / (gap * gap);
  const Value square = a * a;
  const Value central = (square * 1440 + x * (318 - x * (720 + 65 / a)) + a * (x * 3600 + 107)) *
                        stirlings_factor(a) / (square * 4320);
  return where((a * 0.9F <= x) & (x <= a * 1.1F), central, -stirlings_factor(a) * x * terms / root);
}

// The series around x = 1, in y = 1 - x.
Value beta_near_one(Value y, Value a, Value b, Value shift) {
  Value power = constant(y, 1);
  Value falling = power;
  Value slope = constant(y, 0);  // of the falling factorial
  Value sum = shift / b;
  for (int k = 1; k <= 8; ++k) {
    power = power * y * (-1.0 / k);
    slope = mul_add(slope, a - k, falling);
    falling = falling * (a - k);
    sum = mul_add(power / (b + k), mul_add(shift, falling, slope), sum);
  }
  return zero_for_nan(exp(log(1 - y) * (1 - a)) * sum);
}

Value beta_saddle(Value x, Value a, Value b) {
  const Value total = a + b;
  const Value y = 1 - x;
  const Value b2 = b * b;
  Value series = y * 8 * (b * 135 - 11);
  series = mul_add(series, a, (b * y * 1620 - x * 455 + 453) * b);
  series = mul_add(series, a, (b * 540 - x * 270 + 177) * b2);
  series = mul_add(series, a, ((b * 540 + 320) * x + 43) * b2 * b);
  series = mul_add(series, a, x * 47 * b2 * b2);
  const Value central = series * (a * 12 + 1) * (b * 12 + 1) /
                        (total * total * y * a * a * a * b2 * 12960 * (total * 12 + 1));

  const Value gap = b * x - a * y;
  const Value root = sqrt(a * b * 2 / total);
  const Value log_ratio = log(a / (total * x));
  const Value bend =
      copysign(to_minus_three_halves(b * log(b / (total * y)) + a * log_ratio), -gap);
  const Value terms = log_ratio * (root / gap + bend * 0.5) -
                      (a * y * (a * 2 + b) + x * b2) * b / (root * total * total * gap * gap);
  const Value factor = stirlings_factor(a) * stirlings_factor(b) / stirlings_factor(total);
  return where(abs(gap) <= sqrt(a * b / (total + 1)) * 0.1, central, -x / root * factor * terms);
}

}  // namespace

Value gamma_slope(Value shape, Value x) {
  const Value series =
      series_in_shape(shape, digamma(shape) - log(x), 6, [&](int k) { return x * (-1.0 / k); });
  const Value log_ratio = log(x / shape);
  const std::array<Variable, 2> variables{{{log_ratio, 3}, {log(shape), 4}}};
  const Value fitted = exp(surface(kGammaAbove, variables) / surface(kGammaBelow, variables));
  return where(x < 0.8F, zero_for_nan(x * exp(x) * series),
               where(shape > 8, gamma_saddle(shape, x, log_ratio), fitted));
}

Value beta_slope(Value x, Value shape, Value total) {
  const Value other = total - shape;
  const Value y = 1 - x;
  const Value shift = digamma(total) - digamma(shape);
  const Value log_x = log(x);
  const Value series = series_in_shape(shape, -shift - log_x, 11,
                                       [&](int k) { return (k - other) * x * (1.0 / k); });
  const Value near_zero = zero_for_nan(x * exp(log(y) * -other) * series);
  const Value second = log(shape) - log_x;
  const std::array<Variable, 3> variables{{{log_x, 3}, {second, 3}, {log(total) - second, 4}}};
  const Value fitted =
      surface(kBetaAbove, variables) / surface(kBetaBelow, variables) * x * shift / other;
  const Value depth = total * x * y;
  return where((x <= 0.5) & (depth < 2.5), near_zero,
               where((x >= 0.5) & (depth < 0.75), beta_near_one(y, shape, other, shift),
                     where((shape > 6) & (other > 6), beta_saddle(x, shape, other), fitted)));
}

}  // namespace ext::engine
