#include "engine/formulas/complex.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <numbers>

#include "engine/formulas/complex_functions.h"
#include "engine/formulas/formula.h"

namespace ext::engine {
namespace {

Parts split(Value z) { return {real(z), imag(z)}; }
Value join(Parts z) { return make_complex(z.re, z.im); }

// Smith's method: dividing through by the divisor's longer part keeps its square from overflowing.
Parts quotient(Parts a, Parts b) {
  const Value is_wide = abs(b.re) >= abs(b.im);
  const Value longer = where(is_wide, b.re, b.im);
  const Value shorter = where(is_wide, b.im, b.re);
  const Value ratio = shorter / longer;
  const Value scale = 1 / mul_add(shorter, ratio, longer);
  const Value negated = -a.re;
  const Value re = mul_add(where(is_wide, a.im, a.re), ratio, where(is_wide, a.re, a.im));
  const Value im = mul_add(where(is_wide, negated, a.im), ratio, where(is_wide, a.im, negated));
  const Value by_zero = is_wide & (longer == 0);
  return {where(by_zero, a.re * kInfinity, re * scale),
          where(by_zero, a.im * kInfinity, im * scale)};
}

// Takes the hyperbolic functions to the circular ones and back: sin z = mirrored(sinh(mirrored z)).
Parts mirrored(Parts z) { return {z.im, z.re}; }

Parts divided(Parts z, double divisor) { return {z.re / divisor, z.im / divisor}; }

Value unary(Op op, Value value) {
  const Parts z = split(value);
  switch (op) {
    case Op::Neg:
      return join({-z.re, -z.im});
    case Op::Abs:
      return hypotenuse(z.re, z.im);
    case Op::Sqrt:
      return join(sqrt(z));
    case Op::Rsqrt:
      return 1 / join(sqrt(z));
    case Op::Exp:
      return join(exp(z));
    case Op::Exp2:
      return join(exp(Parts{z.re * std::numbers::ln2, z.im * std::numbers::ln2}));
    case Op::Expm1:
      return join(expm1(z));
    case Op::Sigmoid:
      return 1 / (1 + exp(-value));
    case Op::Log:
      return join(log(z));
    case Op::Log2:
      return join(divided(log(z), std::numbers::ln2));
    case Op::Log10:
      return join(divided(log(z), std::numbers::ln10));
    case Op::Log1p:
      return join(log1p(z));
    case Op::Sinh:
      return join(sinh(z));
    case Op::Cosh:
      return join(cosh(z));
    case Op::Tanh:
      return join(tanh(z));
    case Op::Sin:
      return join(mirrored(sinh(mirrored(z))));
    case Op::Cos:
      return join(cosh({-z.im, z.re}));
    case Op::Tan:
      return join(mirrored(tanh(mirrored(z))));
    case Op::Asin:
      return join(asin(z));
    case Op::Acos:
      return join(acos(z));
    case Op::Atan:
      return join(mirrored(atanh(mirrored(z))));
    case Op::Atanh:
      return join(atanh(z));
    default:
      TORCH_CHECK_NOT_IMPLEMENTED(false, name_of(op), " is not defined for complex numbers");
  }
}

Value binary(Op op, Parts a, Parts b) {
  switch (op) {
    case Op::Add:
      return join({a.re + b.re, a.im + b.im});
    case Op::Sub:
      return join({a.re - b.re, a.im - b.im});
    case Op::Mul:
      return join(product(a, b));
    case Op::Div:
      return join(quotient(a, b));
    case Op::Pow:
      return join(pow(a, b));
    case Op::Eq:
      return (a.re == b.re) & (a.im == b.im);
    case Op::Ne:
      return (a.re != b.re) | (a.im != b.im);
    default:
      TORCH_CHECK_NOT_IMPLEMENTED(false, name_of(op), " is not defined for complex numbers");
  }
}

}  // namespace

Value complex_asinh(Value z) { return join(mirrored(asin(mirrored(split(z))))); }

Value complex_acosh(Value z) { return join(acosh(split(z))); }

Value apply_complex(Op op, std::initializer_list<Value> operands) {
  const Value* z = operands.begin();
  if (op == Op::Where) {
    return join({where(z[0], real(z[1]), real(z[2])), where(z[0], imag(z[1]), imag(z[2]))});
  }
  // Kernels do these two themselves, which beats taking apart what is not apart already.
  const auto is_whole = [](Value x) { return x.program->code[x.id].op != Op::MakeComplex; };
  if ((op == Op::Add || op == Op::Mul) && std::ranges::all_of(operands, is_whole)) {
    return {z->program, z->program->append({op, z->dtype, 0, {z[0].id, z[1].id}}), z->dtype};
  }
  if (op == Op::MulAdd) {
    return z[0] * z[1] + z[2];
  }
  return operands.size() == 1 ? unary(op, z[0]) : binary(op, split(z[0]), split(z[1]));
}

}  // namespace ext::engine
