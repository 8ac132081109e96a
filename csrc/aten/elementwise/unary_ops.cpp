#include <ATen/ops/acos_meta.h>
#include <ATen/ops/acosh_meta.h>
#include <ATen/ops/asin_meta.h>
#include <ATen/ops/asinh_meta.h>
#include <ATen/ops/atan_meta.h>
#include <ATen/ops/atanh_meta.h>
#include <ATen/ops/bitwise_not_meta.h>
#include <ATen/ops/ceil_meta.h>
#include <ATen/ops/cos_meta.h>
#include <ATen/ops/cosh_meta.h>
#include <ATen/ops/erf_meta.h>
#include <ATen/ops/erfc_meta.h>
#include <ATen/ops/exp2_meta.h>
#include <ATen/ops/exp_meta.h>
#include <ATen/ops/expm1_meta.h>
#include <ATen/ops/floor_meta.h>
#include <ATen/ops/frac_meta.h>
#include <ATen/ops/isnan_native.h>
#include <ATen/ops/isneginf_meta.h>
#include <ATen/ops/isposinf_meta.h>
#include <ATen/ops/lgamma_meta.h>
#include <ATen/ops/log10_meta.h>
#include <ATen/ops/log1p_meta.h>
#include <ATen/ops/log2_meta.h>
#include <ATen/ops/log_meta.h>
#include <ATen/ops/logit_backward_meta.h>
#include <ATen/ops/neg_meta.h>
#include <ATen/ops/reciprocal_meta.h>
#include <ATen/ops/relu_native.h>
#include <ATen/ops/round_meta.h>
#include <ATen/ops/rsqrt_meta.h>
#include <ATen/ops/sgn_meta.h>
#include <ATen/ops/sigmoid_meta.h>
#include <ATen/ops/sign_meta.h>
#include <ATen/ops/signbit_meta.h>
#include <ATen/ops/sin_meta.h>
#include <ATen/ops/sinc_meta.h>
#include <ATen/ops/sinh_meta.h>
#include <ATen/ops/special_entr_meta.h>
#include <ATen/ops/sqrt_meta.h>
#include <ATen/ops/tan_meta.h>
#include <ATen/ops/tanh_meta.h>
#include <ATen/ops/trunc_meta.h>

#include <numbers>

#include "aten/elementwise/pointwise.h"
#include "engine/formulas/complex.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

using namespace at::meta;

Value sign(Value x) {
  if (is_complex(x.dtype)) {
    const Value size = abs(x);
    return where(size == 0, constant(x, 0), make_complex(real(x) / size, imag(x) / size));
  }
  return x.dtype == DType::Bool ? x : cast(x > 0, x.dtype) - cast(x < 0, x.dtype);
}

Value bitwise_not(Value x) { return x.dtype == DType::Bool ? !x : x ^ -1; }

template <Op kRounding>
Value to_whole(Value x) {
  return is_floating(x.dtype) ? apply(kRounding, {x}) : x;
}

Value signbit(Value x) {
  return (is_floating(x.dtype) ? apply(Op::Copysign, {constant(x, 1), x}) : x) < 0;
}

template <int kSign>
Value is_infinity(Value x) {
  return is_floating(x.dtype) ? x == kSign * INFINITY : is_nan(x);
}

// log(1 + excess), where 1 + excess tends to twice x and its square would overflow for a huge x.
Value log_of_near_double(Value x, Value excess) {
  const Value is_huge = x > 0x1p60;
  return log1p(where(is_huge, x, excess)) + cast(is_huge, x.dtype) * std::numbers::ln2;
}

Value asinh(Value x) {
  if (is_complex(x.dtype)) {
    return engine::complex_asinh(x);
  }
  const Value size = abs(x);
  const Value square = size * size;
  return copysign(log_of_near_double(size, size + square / (sqrt(square + 1) + 1)), x);
}

Value acosh(Value x) {
  if (is_complex(x.dtype)) {
    return engine::complex_acosh(x);
  }
  const Value above = x - 1;
  return where(x < 1, engine::kNan, log_of_near_double(x, above + sqrt(above * (x + 1))));
}

Value sinc(Value x) {
  const Value radians = x * std::numbers::pi;
  return where(x == 0, constant(x, 1), apply(Op::Sin, {radians}) / radians);
}

Value entr(Value x) {
  return where(x < 0, constant(x, -INFINITY), where(x == 0, constant(x, 0), -(x * log(x))));
}

void round_decimals(Outputs& outputs, const at::Tensor& self, int64_t decimals) {
  Inferred<structured_round_decimals> iterator(outputs);
  iterator.meta(self, decimals);
  Pointwise work(iterator, "round", Dtypes::Floating);
  const Value x = widen(work.input(0));
  const Value scale = constant(x, std::pow(10.0, std::abs(static_cast<double>(decimals))));
  const Value rounded =
      decimals < 0 ? apply(Op::Round, {x / scale}) * scale : apply(Op::Round, {x * scale}) / scale;
  work.finish(cast(rounded, to_dtype(work.type())));
}

void logit(Outputs& outputs, const at::Tensor& self, std::optional<double> margin) {
  Inferred<FloatResultMeta> iterator(outputs);
  iterator.meta(self);
  Pointwise work(iterator, "logit", Dtypes::Floating);
  Value x = work.input(0);
  if (margin && *margin >= 0) {
    const Value lowest = work.argument(*margin);
    x = where(x < lowest, lowest, minimum(x, 1 - lowest));
  }
  const Value p = widen(x);
  work.finish(cast(log(p / (1 - p)), x.dtype));
}

void logit_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                    std::optional<double> margin) {
  Inferred<structured_logit_backward> iterator(outputs);
  iterator.meta(gradient, self, margin);
  Pointwise work(iterator, "logit_backward", Dtypes::Floating);
  const Value x = work.input(1);
  const Value slope = work.input(0) / (x * (1 - x));
  const bool is_clamped = margin && *margin >= 0;
  const Value lowest = work.argument(is_clamped ? *margin : 0);
  work.finish(where((x >= lowest) & (x <= 1 - lowest), slope, constant(x, is_clamped ? 0 : NAN)));
}

double largest_of(at::ScalarType type) {
  return type == at::kHalf       ? static_cast<double>(std::numeric_limits<at::Half>::max())
         : type == at::kBFloat16 ? static_cast<double>(std::numeric_limits<at::BFloat16>::max())
         : type == at::kFloat    ? std::numeric_limits<float>::max()
                                 : std::numeric_limits<double>::max();
}

void nan_to_num(Outputs& outputs, const at::Tensor& self, std::optional<double> nan,
                std::optional<double> posinf, std::optional<double> neginf) {
  TORCH_CHECK(self.scalar_type() == outputs[0].scalar_type(),
              "nan_to_num: dtype of out: ", outputs[0].scalar_type(),
              " should be same as input: ", self.scalar_type());
  if (at::isIntegralType(self.scalar_type(), /*includeBool=*/true)) {
    outputs.prepare(0, self.sizes(), {}, self.options()).copy_(self);
    return;
  }
  Inferred<SameTypeMeta> iterator(outputs);
  iterator.meta(self);
  Pointwise work(iterator, "nan_to_num", Dtypes::All);
  const double largest = largest_of(c10::toRealValueType(work.type()));
  const auto replaced = [&](Value x) {
    const Value below = where(x == -INFINITY, constant(x, neginf.value_or(-largest)), x);
    const Value finite = where(x == INFINITY, constant(x, posinf.value_or(largest)), below);
    return where(is_nan(x), constant(x, nan.value_or(0)), finite);
  };
  const Value x = work.input(0);
  work.finish(is_complex(x.dtype) ? make_complex(replaced(real(x)), replaced(imag(x)))
                                  : replaced(x));
}

struct AnyOutTypeMeta : at::TensorIteratorBase {
  void meta(const at::Tensor& self) {
    build(at::TensorIteratorConfig()
              .check_all_same_dtype(false)
              .add_output(maybe_get_output())
              .add_const_input(self));
  }
};

void logical_not(Outputs& outputs, const at::Tensor& self) {
  Inferred<AnyOutTypeMeta>(outputs).meta(self);
  Work work(outputs[0]);
  work.submit(outputs[0], !work.read(self, self.scalar_type()));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  unary<structured_neg>(library, forms_of("neg"), Dtypes::Numbers, operation<Op::Neg>);
  unary<structured_sign>(library, forms_of("sign"), Dtypes::All, sign);
  unary<structured_sgn>(library, forms_of("sgn"), Dtypes::All, sign);
  unary<structured_bitwise_not>(library, forms_of("bitwise_not"), Dtypes::NoFloating, bitwise_not);
  unary<structured_reciprocal>(library, forms_of("reciprocal"), Dtypes::Inexact,
                               [](Value x) { return 1 / x; });
  unary<structured_sqrt>(library, forms_of("sqrt"), Dtypes::Inexact, operation<Op::Sqrt>);
  unary<structured_rsqrt>(library, forms_of("rsqrt"), Dtypes::Inexact, operation<Op::Rsqrt>);
  unary<structured_exp>(library, forms_of("exp"), Dtypes::Inexact, operation<Op::Exp>);
  unary<structured_log>(library, forms_of("log"), Dtypes::Inexact, operation<Op::Log>);
  unary<structured_sin>(library, forms_of("sin"), Dtypes::Inexact, operation<Op::Sin>);
  unary<structured_cos>(library, forms_of("cos"), Dtypes::Inexact, operation<Op::Cos>);
  unary<structured_tanh>(library, forms_of("tanh"), Dtypes::Inexact, operation<Op::Tanh>);
  unary<structured_sigmoid>(library, forms_of("sigmoid"), Dtypes::Inexact, operation<Op::Sigmoid>);

  unary<structured_exp2>(library, forms_of("exp2"), Dtypes::Inexact, operation<Op::Exp2>);
  unary<structured_expm1>(library, forms_of("expm1"), Dtypes::Inexact, operation<Op::Expm1>);
  unary<structured_log2>(library, forms_of("log2"), Dtypes::Inexact, operation<Op::Log2>);
  unary<structured_log10>(library, forms_of("log10"), Dtypes::Inexact, operation<Op::Log10>);
  unary<structured_log1p>(library, forms_of("log1p"), Dtypes::Inexact, operation<Op::Log1p>);
  unary<structured_tan>(library, forms_of("tan"), Dtypes::Inexact, operation<Op::Tan>);
  unary<structured_asin>(library, forms_of("asin"), Dtypes::Inexact, operation<Op::Asin>);
  unary<structured_acos>(library, forms_of("acos"), Dtypes::Inexact, operation<Op::Acos>);
  unary<structured_atan>(library, forms_of("atan"), Dtypes::Inexact, operation<Op::Atan>);
  unary<structured_sinh>(library, forms_of("sinh"), Dtypes::Inexact, operation<Op::Sinh>);
  unary<structured_cosh>(library, forms_of("cosh"), Dtypes::Inexact, operation<Op::Cosh>);
  unary<structured_asinh>(library, forms_of("asinh"), Dtypes::Inexact, in_float<asinh>);
  unary<structured_acosh>(library, forms_of("acosh"), Dtypes::Inexact, in_float<acosh>);
  unary<structured_atanh>(library, forms_of("atanh"), Dtypes::Inexact, operation<Op::Atanh>);
  unary<structured_erf>(library, forms_of("erf"), Dtypes::Floating, operation<Op::Erf>);
  unary<structured_erfc>(library, forms_of("erfc"), Dtypes::Floating, operation<Op::Erfc>);
  unary<structured_lgamma>(library, forms_of("lgamma"), Dtypes::Floating, operation<Op::Lgamma>);
  unary<structured_ceil>(library, forms_of("ceil"), Dtypes::NoBool, to_whole<Op::Ceil>);
  unary<structured_floor>(library, forms_of("floor"), Dtypes::NoBool, to_whole<Op::Floor>);
  unary<structured_trunc>(library, forms_of("trunc"), Dtypes::NoBool, to_whole<Op::Trunc>);
  unary<structured_round>(library, forms_of("round"), Dtypes::NoBool, to_whole<Op::Round>);
  unary<structured_frac>(library, forms_of("frac"), Dtypes::Floating,
                         [](Value x) { return x - apply(Op::Trunc, {x}); });
  unary<structured_sinc>(library, forms_of("sinc"), Dtypes::Inexact, in_float<sinc>);
  unary<structured_special_entr>(library, {"special_entr", "", "special_entr.out"},
                                 Dtypes::Floating, in_float<entr>);
  unary<structured_signbit>(library, {"signbit", "", "signbit.out"}, Dtypes::All, signbit);
  unary<structured_isposinf>(library, {"isposinf", "", "isposinf.out"}, Dtypes::All,
                             is_infinity<1>);
  unary<structured_isneginf>(library, {"isneginf", "", "isneginf.out"}, Dtypes::All,
                             is_infinity<-1>);
  define_pure(library, forms_of("round.decimals", "decimals_out"), round_decimals);
  define_pure(library, forms_of("logit"), logit);
  define_pure(library, {"logit_backward", "", "logit_backward.grad_input"}, logit_backward);
  define(library, {"", "", "nan_to_num.out"}, nan_to_num);
  define(library, {"", "", "logical_not.out"}, logical_not);

  // ATen writes these in terms of other operators, but registers them only for its own devices.
  define_pure(library, {"relu"}, at::native::relu);
  define(library, {"relu_"}, at::native::relu_);
  define_pure(library, {"isnan"}, at::native::isnan);
}

}  // namespace
}  // namespace ext::aten
