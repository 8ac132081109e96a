// Comparisons, and the other operators of two operands that are a single formula.
#include <ATen/ScalarOps.h>
#include <ATen/ops/atan2_meta.h>
#include <ATen/ops/bitwise_and_meta.h>
#include <ATen/ops/bitwise_left_shift_meta.h>
#include <ATen/ops/bitwise_or_meta.h>
#include <ATen/ops/bitwise_right_shift_meta.h>
#include <ATen/ops/bitwise_xor_meta.h>
#include <ATen/ops/copysign_meta.h>
#include <ATen/ops/eq_meta.h>
#include <ATen/ops/fmax_meta.h>
#include <ATen/ops/fmin_meta.h>
#include <ATen/ops/gcd_meta.h>
#include <ATen/ops/ge_meta.h>
#include <ATen/ops/gt_meta.h>
#include <ATen/ops/heaviside_meta.h>
#include <ATen/ops/hypot_meta.h>
#include <ATen/ops/lcm_meta.h>
#include <ATen/ops/le_meta.h>
#include <ATen/ops/logaddexp2_meta.h>
#include <ATen/ops/logaddexp_meta.h>
#include <ATen/ops/lt_meta.h>
#include <ATen/ops/maximum_meta.h>
#include <ATen/ops/minimum_meta.h>
#include <ATen/ops/ne_meta.h>
#include <ATen/ops/sigmoid_backward_meta.h>
#include <ATen/ops/special_xlog1py_meta.h>
#include <ATen/ops/tanh_backward_meta.h>
#include <ATen/ops/xlogy_meta.h>

#include <numbers>

#include "aten/elementwise/pointwise.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

using namespace at::meta;

template <class TensorMeta, class ScalarMeta>
void comparison(torch::Library& library, const std::string& name, Dtypes accepted,
                BinaryFormula formula) {
  binary<TensorMeta>(library, forms_of(name + ".Tensor", "Tensor_out"), accepted, formula);
  binary<ScalarMeta, at::Scalar>(library, forms_of(name + ".Scalar", "Scalar_out"), accepted,
                                 formula);
}

// CPU rounds each step in float16, but only the result in bfloat16.
Value sigmoid_backward(Value gradient, Value output) {
  if (output.dtype == DType::BFloat16) {
    return cast(sigmoid_backward(widen(gradient), widen(output)), output.dtype);
  }
  const Value y = conj(output);
  const Value scaled = gradient * (1 - y);
  return scaled * y;
}

Value tanh_backward(Value gradient, Value output) {
  const Value y = conj(widen(output));
  const Value slope = mul_add(-y, y, constant(y, 1));
  return cast(widen(gradient) * slope, output.dtype);
}

template <Op kExtreme>
Value ignoring_nan(Value a, Value b) {
  return where(is_nan(a), b, where(is_nan(b), a, apply(kExtreme, {a, b})));
}

Value heaviside(Value x, Value at_zero) { return where(x == 0, at_zero, cast(x > 0, x.dtype)); }

// Equal infinities have no difference.
Value minus_distance(Value a, Value b) { return where(a == b, constant(a, 0), -abs(a - b)); }

// Equal infinite real parts have no difference either. At -infinity any angle will do.
Value complex_logaddexp(Value a, Value b) {
  const Value is_ascending = real(a) < real(b);
  const Value lower = where(is_ascending, a, b);
  const Value higher = where(is_ascending, b, a);
  const Value is_level = is_infinite(real(a)) & (real(a) == real(b));
  const Value term = exp(where(is_level, lower, lower - higher));
  const Value level = where(real(a) < 0, lower, log(term + exp(higher)));
  const Value nan = constant(real(a), NAN);
  return where(is_nan(a) | is_nan(b), make_complex(nan, nan),
               where(is_level, level, log1p(term) + higher));
}

Value logaddexp(Value a, Value b) {
  if (is_complex(a.dtype)) {
    return complex_logaddexp(a, b);
  }
  return maximum(a, b) + log1p(exp(minus_distance(a, b)));
}

Value logaddexp2(Value a, Value b) {
  const Value excess = log1p(apply(Op::Exp2, {minus_distance(a, b)})) * std::numbers::log2e;
  return maximum(a, b) + excess;
}

template <Op kLogarithm>
Value times_logarithm(Value x, Value y) {
  return where((x == 0) & !is_nan(y), constant(x, 0), x * apply(kLogarithm, {y}));
}

// Where both are 0, so is the quotient. As in C, narrow integers multiply as int.
Value lcm(Value a, Value b) {
  const DType product_type = size_of(a.dtype) < 4 ? DType::Int32 : a.dtype;
  const Value quotient = cast(a / apply(Op::Gcd, {a, b}), product_type);
  return cast(abs(quotient * cast(b, product_type)), a.dtype);
}

struct LogicalMeta : at::TensorIteratorBase {
  void meta(const at::Tensor& self, const at::Tensor& other) {
    build_borrowing_comparison_op(maybe_get_output(), self, other);
  }
};

template <Op kOp>
Value on_truths(Value a, Value b) {
  return apply(kOp, {cast(a, DType::Bool), cast(b, DType::Bool)});
}

// ATen's << and >> have kernels of their own, apart from the named shifts.
template <class Meta, Op kShift>
void shift(torch::Library& library, const std::string& name, const std::string& symbol) {
  binary<Meta>(library, forms_of(name + ".Tensor", "Tensor_out"), Dtypes::Integers,
               operation<kShift>);
  binary<Meta>(library, {"__" + symbol + "__.Tensor", "__i" + symbol + "__.Tensor", ""},
               Dtypes::Integers, operation<kShift>);
  define(library, {"__" + symbol + "__.Scalar", "__i" + symbol + "__.Scalar", ""},
         [](Outputs& outputs, const at::Tensor& self, const at::Scalar& count) {
           const at::Tensor other = at::native::wrapped_scalar_tensor(count);
           Inferred<Meta> iterator(outputs);
           iterator.meta(self, other);
           Pointwise work(iterator, "shift", Dtypes::Integers);
           work.finish(apply(kShift, {work.input(0), work.input(1)}));
         });
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  comparison<structured_eq_Tensor, structured_eq_Scalar>(library, "eq", Dtypes::All,
                                                         operation<Op::Eq>);
  comparison<structured_ne_Tensor, structured_ne_Scalar>(library, "ne", Dtypes::All,
                                                         operation<Op::Ne>);
  comparison<structured_lt_Tensor, structured_lt_Scalar>(library, "lt", Dtypes::Real,
                                                         operation<Op::Lt>);
  comparison<structured_le_Tensor, structured_le_Scalar>(library, "le", Dtypes::Real,
                                                         operation<Op::Le>);
  comparison<structured_gt_Tensor, structured_gt_Scalar>(library, "gt", Dtypes::Real,
                                                         [](Value a, Value b) { return a > b; });
  comparison<structured_ge_Tensor, structured_ge_Scalar>(library, "ge", Dtypes::Real,
                                                         [](Value a, Value b) { return a >= b; });

  binary<structured_minimum>(library, {"minimum", "", "minimum.out"}, Dtypes::All,
                             operation<Op::Minimum>);
  binary<structured_maximum>(library, {"maximum", "", "maximum.out"}, Dtypes::All,
                             operation<Op::Maximum>);
  binary<structured_bitwise_and_Tensor>(library, forms_of("bitwise_and.Tensor", "Tensor_out"),
                                        Dtypes::NoFloating, operation<Op::BitwiseAnd>);
  binary<structured_bitwise_or_Tensor>(library, forms_of("bitwise_or.Tensor", "Tensor_out"),
                                       Dtypes::NoFloating, operation<Op::BitwiseOr>);
  binary<structured_bitwise_xor_Tensor>(library, forms_of("bitwise_xor.Tensor", "Tensor_out"),
                                        Dtypes::NoFloating, operation<Op::BitwiseXor>);
  binary<structured_fmin>(library, {"fmin", "", "fmin.out"}, Dtypes::All,
                          ignoring_nan<Op::Minimum>);
  binary<structured_fmax>(library, {"fmax", "", "fmax.out"}, Dtypes::All,
                          ignoring_nan<Op::Maximum>);
  binary<LogicalMeta>(library, {"", "", "logical_and.out"}, Dtypes::All, on_truths<Op::BitwiseAnd>);
  binary<LogicalMeta>(library, {"", "", "logical_or.out"}, Dtypes::All, on_truths<Op::BitwiseOr>);
  binary<LogicalMeta>(library, {"", "", "logical_xor.out"}, Dtypes::All, on_truths<Op::BitwiseXor>);
  shift<structured_bitwise_left_shift_Tensor, Op::LeftShift>(library, "bitwise_left_shift",
                                                             "lshift");
  shift<structured_bitwise_right_shift_Tensor, Op::RightShift>(library, "bitwise_right_shift",
                                                               "rshift");
  binary<structured_gcd>(library, forms_of("gcd"), Dtypes::Integers, operation<Op::Gcd>);
  binary<structured_lcm>(library, forms_of("lcm"), Dtypes::Integers, lcm);
  binary<structured_atan2>(library, forms_of("atan2"), Dtypes::Floating, operation<Op::Atan2>);
  binary<structured_hypot>(library, forms_of("hypot"), Dtypes::Floating,
                           in_float<engine::hypotenuse>);
  binary<structured_copysign_Tensor>(library, forms_of("copysign.Tensor"), Dtypes::Floating,
                                     operation<Op::Copysign>);
  binary<structured_heaviside>(library, forms_of("heaviside"), Dtypes::All, heaviside);
  binary<structured_logaddexp>(library, {"logaddexp", "", "logaddexp.out"}, Dtypes::Inexact,
                               in_float<logaddexp>);
  binary<structured_logaddexp2>(library, {"logaddexp2", "", "logaddexp2.out"}, Dtypes::Floating,
                                in_float<logaddexp2>);
  binary<structured_xlogy_Tensor>(library, forms_of("xlogy.Tensor", "OutTensor"), Dtypes::Floating,
                                  in_float<times_logarithm<Op::Log>>);
  binary<structured_special_xlog1py>(library, {"special_xlog1py", "", "special_xlog1py.out"},
                                     Dtypes::Floating, in_float<times_logarithm<Op::Log1p>>);
  binary<structured_sigmoid_backward>(library,
                                      {"sigmoid_backward", "", "sigmoid_backward.grad_input"},
                                      Dtypes::Inexact, sigmoid_backward);
  binary<structured_tanh_backward>(library, {"tanh_backward", "", "tanh_backward.grad_input"},
                                   Dtypes::Inexact, tanh_backward);
}

}  // namespace
}  // namespace ext::aten
