#include "engine/formulas/series.h"

#include <cmath>

#include "engine/formulas/formula.h"

namespace ext::engine {
namespace {

Value in_double(Value x) { return cast(x, DType::Float64); }
Value is_whole(Value x) { return x == apply(Op::Floor, {x}); }

Value incomplete_gamma(Value a, Value x, bool is_upper) {
  const Value wide = in_double(x);
  const Value tail =
      apply(Op::GammaTail, {in_double(a), wide, constant(wide, by_precision(x, 0x1p-28, 0x1p-56))});
  const Value is_upper_tail = copysign(1, tail) < 0;
  const Value inside =
      cast(is_upper ? where(is_upper_tail, -tail, 1 - tail) : where(is_upper_tail, 1 + tail, tail),
           x.dtype);
  const double none = is_upper ? 1 : 0;
  const double all = 1 - none;
  Value result = where(is_nan(a) | is_nan(x), kNan, inside);
  result = where(x == kInfinity, all, result);
  result = where((a == kInfinity) | (x == 0), none, result);
  result = where(a == 0, all, result);
  return where((a < 0) | (x < 0) | ((a == 0) & !(x > 0)) | (minimum(a, x) == kInfinity), kNan,
               result);
}

// The size of a polynomial at 1, or at -1.
Value size_at_end(Orthogonal family, Value x, Value degree) {
  const Value odd = mul_add(degree, constant(x, 2), constant(x, 1));
  return family == Orthogonal::U   ? degree + 1
         : family == Orthogonal::V ? where(x < 0, odd, 1)
         : family == Orthogonal::W ? where(x < 0, 1, odd)
                                   : constant(x, 1);
}

}  // namespace

Value zeta(Value x, Value q) {
  const Value sum = cast(apply(Op::Zeta, {in_double(x), in_double(q)}), x.dtype);
  const Value of_any_q =
      where(q <= 0, where(is_whole(q), kInfinity, where(is_whole(x), sum, kNan)), sum);
  return where(x == 1, kInfinity, where(x < 1, kNan, of_any_q));
}

Value polygamma(int64_t order, Value x) {
  const Value wide = in_double(x);
  const auto power = static_cast<double>(order + 1);
  return cast(zeta(constant(wide, power), wide) * (std::tgamma(power) * (order % 2 == 0 ? -1 : 1)),
              x.dtype);
}

Value lower_gamma(Value a, Value x) { return incomplete_gamma(a, x, /*is_upper=*/false); }
Value upper_gamma(Value a, Value x) { return incomplete_gamma(a, x, /*is_upper=*/true); }

Value whole_degree(Value n) {
  const Value whole = apply(Op::Trunc, {in_double(n)});
  return where((whole >= 0) & (whole < 0x1p63), whole, -1);
}

Value orthogonal_polynomial(Orthogonal family, Value x, Value n, std::optional<Value> longest) {
  const DType dtype = n.dtype;
  x = in_double(x);
  const Value degree = whole_degree(n);
  const Value steps = longest ? minimum(degree, *longest) : degree;
  Value result;
  if (family == Orthogonal::Hermite || family == Orthogonal::HermiteE) {
    const Value is_too_high = degree > by_precision(n, 128, 512);
    const Value scale = constant(x, family == Orthogonal::Hermite ? 2 : 1);
    result = where(is_too_high, kNan, apply(Op::Hermite, {x, where(is_too_high, 0, steps), scale}));
  } else if (family == Orthogonal::Laguerre) {
    result = apply(Op::Laguerre, {x, where(x == 0, 0, steps)});
  } else {
    const Value is_at_end = abs(x) == 1;
    const Value needed = where(is_at_end, 0, steps);
    const Value inside =
        family == Orthogonal::Legendre
            ? apply(Op::Legendre, {x, needed})
            : apply(Op::Chebyshev, {x, needed, constant(x, static_cast<int>(family))});
    result = where(is_at_end, size_at_end(family, x, degree) * where(is_whole(degree * 0.5), 1, x),
                   inside);
  }
  return cast(where(degree < 0, 0, result), dtype);
}

}  // namespace ext::engine
