#include <ATen/ops/bitwise_not_meta.h>
#include <ATen/ops/cos_meta.h>
#include <ATen/ops/exp_meta.h>
#include <ATen/ops/isnan_native.h>
#include <ATen/ops/log_meta.h>
#include <ATen/ops/neg_meta.h>
#include <ATen/ops/reciprocal_meta.h>
#include <ATen/ops/relu_native.h>
#include <ATen/ops/rsqrt_meta.h>
#include <ATen/ops/sgn_meta.h>
#include <ATen/ops/sigmoid_meta.h>
#include <ATen/ops/sign_meta.h>
#include <ATen/ops/sin_meta.h>
#include <ATen/ops/sqrt_meta.h>
#include <ATen/ops/tanh_meta.h>

#include "aten/pointwise.h"

namespace ext::aten {
namespace {

using namespace at::meta;

Value sign(Value x) {
  return x.dtype == DType::Bool ? x : cast(x > 0, x.dtype) - cast(x < 0, x.dtype);
}

Value bitwise_not(Value x) { return x.dtype == DType::Bool ? !x : x ^ -1; }

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  unary<structured_neg>(library, forms_of("neg"), Dtypes::NoBool, operation<Op::Neg>);
  unary<SameTypeMeta>(library, forms_of("abs"), Dtypes::NoBool, operation<Op::Abs>);
  unary<structured_sign>(library, forms_of("sign"), Dtypes::All, sign);
  unary<structured_sgn>(library, forms_of("sgn"), Dtypes::All, sign);
  unary<structured_bitwise_not>(library, forms_of("bitwise_not"), Dtypes::NoFloating, bitwise_not);
  unary<structured_reciprocal>(library, forms_of("reciprocal"), Dtypes::Floating,
                               [](Value x) { return 1 / x; });
  unary<structured_sqrt>(library, forms_of("sqrt"), Dtypes::Floating, operation<Op::Sqrt>);
  unary<structured_rsqrt>(library, forms_of("rsqrt"), Dtypes::Floating, operation<Op::Rsqrt>);
  unary<structured_exp>(library, forms_of("exp"), Dtypes::Floating, operation<Op::Exp>);
  unary<structured_log>(library, forms_of("log"), Dtypes::Floating, operation<Op::Log>);
  unary<structured_sin>(library, forms_of("sin"), Dtypes::Floating, operation<Op::Sin>);
  unary<structured_cos>(library, forms_of("cos"), Dtypes::Floating, operation<Op::Cos>);
  unary<structured_tanh>(library, forms_of("tanh"), Dtypes::Floating, operation<Op::Tanh>);
  unary<structured_sigmoid>(library, forms_of("sigmoid"), Dtypes::Floating, operation<Op::Sigmoid>);

  // ATen writes these in terms of other operators, but registers them only for its own devices.
  library.impl("relu", at::native::relu);
  library.impl("relu_", at::native::relu_);
  library.impl("isnan", at::native::isnan);
}

}  // namespace
}  // namespace ext::aten
