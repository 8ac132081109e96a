// add, sub, mul, pow and the divisions. Where half types round between steps, they do so where CPU
// does.
#include <ATen/ScalarOps.h>
#include <ATen/ops/add_meta.h>
#include <ATen/ops/div_meta.h>
#include <ATen/ops/fmod_meta.h>
#include <ATen/ops/mul_meta.h>
#include <ATen/ops/pow_meta.h>
#include <ATen/ops/remainder_meta.h>
#include <ATen/ops/remainder_native.h>
#include <ATen/ops/rsub_native.h>
#include <ATen/ops/sub_meta.h>

#include "aten/elementwise/pointwise.h"

namespace ext::aten {
namespace {

using namespace at::meta;

constexpr const char* kZeroDivision = "ZeroDivisionError: integer division by zero in div";

// CPU multiplies even by an alpha of 1, which makes NaN of a complex infinity's other part.
Value times_one(Value z) {
  if (!is_complex(z.dtype)) {
    return z;
  }
  const Value re = real(z);
  const Value im = imag(z);
  return make_complex(mul_add(im, constant(im, -0.0), re), mul_add(re, constant(re, 0), im));
}

template <class Meta, bool kSubtract>
void add_or_sub(Outputs& outputs, const at::Tensor& self, const at::Tensor& other,
                const at::Scalar& alpha) {
  Inferred<Meta> iterator(outputs);
  iterator.meta(self, other, alpha);
  Pointwise work(iterator, kSubtract ? "sub" : "add", Dtypes::All);
  const Value a = work.input(0);
  const Value b = work.input(1);
  // Only the default, an integer, is special: a step size that passes 1.0 needs no other kernel.
  if (alpha.isIntegral(/*includeBool=*/false) && alpha.equal(1)) {
    work.finish(kSubtract ? a - times_one(b) : a + times_one(b));
  } else {
    work.finish(mul_add(b, work.argument(kSubtract ? -alpha : alpha), a));
  }
}

// CPU multiplies or divides a half type by a single number in float, without rounding that number
// to the half type first.
void scale(const at::TensorIteratorBase& iterator, const char* op, Dtypes accepted,
           BinaryFormula formula) {
  Pointwise work(iterator, op, accepted);
  const Value a = work.input(0);
  const at::TensorBase& other = iterator.input_base(1);
  if (is_half(a.dtype) && iterator.is_scalar(2) &&
      (other.numel() == 1 || other.scalar_type() == work.type())) {
    const Value wide = widen(a);
    work.finish(cast(formula(wide, work.read(other, at::kFloat)), a.dtype));
  } else {
    work.finish(formula(a, work.input(1)));
  }
}

void mul(Outputs& outputs, const at::Tensor& self, const at::Tensor& other) {
  Inferred<structured_mul_Tensor> iterator(outputs);
  iterator.meta(self, other);
  scale(iterator, "mul", Dtypes::All, [](Value a, Value b) { return a * b; });
}

Value truncated_quotient(Value a, Value b) {
  if (is_floating(a.dtype)) {
    return apply(Op::Trunc, {a / b});
  }
  raise_if(b == 0, kZeroDivision);
  return a / b;
}

Value has_other_sign(Value remainder, Value divisor) {
  return (remainder != 0) & ((remainder < 0) != (divisor < 0));
}

// As Python's //. For floats, floor(a / b) would be wrong where the quotient rounds up to a whole.
Value floored_quotient(Value a, Value b) {
  const Value remainder = apply(Op::Fmod, {a, b});
  const Value rounded_up = cast(has_other_sign(remainder, b), a.dtype);
  if (!is_floating(a.dtype)) {
    return truncated_quotient(a, b) - rounded_up;
  }
  const Value near_whole = (a - remainder) / b - rounded_up;
  const Value below = apply(Op::Floor, {near_whole});
  const Value whole = where(near_whole - below > 0.5, below + 1, below);
  const Value quotient = a / b;
  const Value signed_zero = apply(Op::Copysign, {constant(a, 0), quotient});
  return where(b == 0, quotient, where(near_whole == 0, signed_zero, whole));
}

void div_mode(Outputs& outputs, const at::Tensor& self, const at::Tensor& other,
              std::optional<std::string_view> mode) {
  Inferred<structured_div_Tensor_mode> iterator(outputs);
  iterator.meta(self, other, mode);
  if (!mode) {
    scale(iterator, "div", Dtypes::Inexact, operation<Op::Div>);
    return;
  }
  const at::ScalarType type = iterator.common_dtype();
  const bool by_known_zero = other.is_cpu() && at::isIntegralType(type, /*includeBool=*/false) &&
                             cast_bits(element_of(other), type) == 0;
  TORCH_CHECK(!by_known_zero || iterator.numel() == 0, kZeroDivision);
  scale(iterator, "div", Dtypes::NoBool, mode == "floor" ? floored_quotient : truncated_quotient);
}

void div(Outputs& outputs, const at::Tensor& self, const at::Tensor& other) {
  div_mode(outputs, self, other, {});
}

void floor_divide(Outputs& outputs, const at::Tensor& self, const at::Tensor& other) {
  div_mode(outputs, self, other, "floor");
}

Value fmod(Value a, Value b) {
  if (!is_floating(a.dtype)) {
    raise_if(b == 0, "ZeroDivisionError: integer division by zero in fmod or remainder");
  }
  return apply(Op::Fmod, {a, b});
}

// As Python's %, with the divisor's sign.
Value remainder(Value a, Value b) {
  const Value rest = fmod(a, b);
  return where(has_other_sign(rest, b), rest + b, rest);
}

// CPU has exact shortcuts for a few exponents, which also differ from pow at -0 and -infinity.
std::optional<Value> shortcut_power(Value base, double exponent) {
  if (exponent == 2) {
    return base * base;
  }
  if (base.dtype == DType::Float16) {
    return std::nullopt;
  }
  if (exponent == 3) {
    return base * base * base;
  }
  if (exponent == 0.5 || exponent == -0.5) {
    return apply(exponent > 0 ? Op::Sqrt : Op::Rsqrt, {base});
  }
  if (exponent == -1 || exponent == -2) {
    return 1 / (exponent == -1 ? base : base * base);
  }
  return std::nullopt;
}

void pow_tensor_scalar(Outputs& outputs, const at::Tensor& self, const at::Scalar& exponent) {
  Inferred<structured_pow_Tensor_Scalar> iterator(outputs);
  iterator.meta(self, exponent);
  Pointwise work(iterator, "pow", Dtypes::All);
  const c10::complex<double> number = exponent.toComplexDouble();
  const double power = number.imag() == 0 ? number.real() : NAN;
  if (power == 0 || power == 1) {
    work.finish(power == 0 ? work.argument(1) : work.input(0));
    return;
  }
  const Value base = work.input(0);
  if (const auto result = shortcut_power(base, power)) {
    work.finish(*result);
  } else {
    const bool may_overflow = engine::real_dtype(base.dtype) == DType::Float32;
    work.finish(apply(Op::Pow, {base, may_overflow ? work.cast_number(exponent, work.type())
                                                   : work.argument(exponent)}));
  }
}

void pow_tensor_tensor(Outputs& outputs, const at::Tensor& self, const at::Tensor& exponent) {
  Inferred<structured_pow_Tensor_Tensor> iterator(outputs);
  iterator.meta(self, exponent);
  Pointwise work(iterator, "pow", Dtypes::Numbers);
  work.finish(apply(Op::Pow, {work.input(0), work.input(1)}));
}

void pow_scalar_tensor(Outputs& outputs, const at::Scalar& base, const at::Tensor& exponent) {
  Inferred<structured_pow_Scalar>(outputs).meta(base, exponent);
  if (outputs[0].is_complex() && base.equal(1)) {
    outputs[0].fill_(1);
    return;
  }
  Outputs prepared(Outputs::Form::Out, outputs[0]);
  pow_tensor_tensor(prepared, at::native::wrapped_scalar_tensor(base), exponent);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_pure(library, forms_of("add.Tensor"), add_or_sub<structured_add_Tensor, false>);
  define_pure(library, forms_of("sub.Tensor"), add_or_sub<structured_sub_Tensor, true>);
  define_pure(library, forms_of("mul.Tensor"), mul);
  define_pure(library, forms_of("div.Tensor"), div);
  define_pure(library, forms_of("div.Tensor_mode", "out_mode"), div_mode);
  define_pure(library, {"floor_divide", "floor_divide_.Tensor", "floor_divide.out"}, floor_divide);
  binary<structured_fmod_Tensor>(library, forms_of("fmod.Tensor", "Tensor_out"), Dtypes::NoBool,
                                 fmod);
  binary<structured_remainder_Tensor>(library, forms_of("remainder.Tensor", "Tensor_out"),
                                      Dtypes::NoBool, remainder);
  define_pure(
      library, {"remainder.Scalar_Tensor"},
      static_cast<at::Tensor (*)(const at::Scalar&, const at::Tensor&)>(at::native::remainder));
  define_pure(library, {"pow.Tensor_Scalar", "pow_.Scalar", "pow.Tensor_Scalar_out"},
              pow_tensor_scalar);
  define_pure(library, {"pow.Tensor_Tensor", "pow_.Tensor", "pow.Tensor_Tensor_out"},
              pow_tensor_tensor);
  define_pure(library, {"pow.Scalar", "", "pow.Scalar_out"}, pow_scalar_tensor);
  define_pure(library, {"rsub.Tensor"},
              static_cast<at::Tensor (*)(const at::Tensor&, const at::Tensor&, const at::Scalar&)>(
                  at::native::rsub));
}

}  // namespace
}  // namespace ext::aten
