#include "engine/complex.h"

#include <c10/util/Exception.h>

namespace ext::engine {

Value apply_complex(Op op, std::initializer_list<Value> operands) {
  const Value* z = operands.begin();
  if (op == Op::Where) {
    const Value re = where(z[0], real(z[1]), real(z[2]));
    return make_complex(re, where(z[0], imag(z[1]), imag(z[2])));
  }
  if (op == Op::MulAdd) {
    return z[0] * z[1] + z[2];
  }
  const Value a = real(z[0]);
  const Value b = imag(z[0]);
  if (op == Op::Neg) {
    return make_complex(-a, -b);
  }
  TORCH_CHECK_NOT_IMPLEMENTED(operands.size() == 2, name_of(op),
                              " is not defined for complex numbers");
  const Value c = real(z[1]);
  const Value d = imag(z[1]);
  switch (op) {
    case Op::Add:
      return make_complex(a + c, b + d);
    case Op::Sub:
      return make_complex(a - c, b - d);
    case Op::Mul:
      return make_complex(a * c - b * d, a * d + b * c);
    case Op::Div:
      return make_complex((a * c + b * d) / (c * c + d * d), (b * c - a * d) / (c * c + d * d));
    case Op::Eq:
      return (a == c) & (b == d);
    case Op::Ne:
      return (a != c) | (b != d);
    default:
      TORCH_CHECK_NOT_IMPLEMENTED(false, name_of(op), " is not defined for complex numbers");
  }
}

}  // namespace ext::engine
