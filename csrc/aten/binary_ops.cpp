// Comparisons, and the other operators of two operands that are a single formula.
#include <ATen/ops/bitwise_and_meta.h>
#include <ATen/ops/bitwise_or_meta.h>
#include <ATen/ops/bitwise_xor_meta.h>
#include <ATen/ops/eq_meta.h>
#include <ATen/ops/ge_meta.h>
#include <ATen/ops/gt_meta.h>
#include <ATen/ops/le_meta.h>
#include <ATen/ops/lt_meta.h>
#include <ATen/ops/maximum_meta.h>
#include <ATen/ops/minimum_meta.h>
#include <ATen/ops/ne_meta.h>
#include <ATen/ops/sigmoid_backward_meta.h>
#include <ATen/ops/tanh_backward_meta.h>

#include "aten/pointwise.h"

namespace ext::aten {
namespace {

using namespace at::meta;

template <class TensorMeta, class ScalarMeta>
void comparison(torch::Library& library, const std::string& name, BinaryFormula formula) {
  binary<TensorMeta>(library, forms_of(name + ".Tensor", "Tensor_out"), Dtypes::All, formula);
  binary<ScalarMeta, at::Scalar>(library, forms_of(name + ".Scalar", "Scalar_out"), Dtypes::All,
                                 formula);
}

// CPU rounds each step in float16, but only the result in bfloat16.
Value sigmoid_backward(Value gradient, Value output) {
  if (output.dtype == DType::BFloat16) {
    return cast(sigmoid_backward(widen(gradient), widen(output)), output.dtype);
  }
  const Value scaled = gradient * (1 - output);
  return scaled * output;
}

Value tanh_backward(Value gradient, Value output) {
  const Value y = widen(output);
  const Value slope = mul_add(-y, y, constant(y, 1));
  return cast(widen(gradient) * slope, output.dtype);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  comparison<structured_eq_Tensor, structured_eq_Scalar>(library, "eq", operation<Op::Eq>);
  comparison<structured_ne_Tensor, structured_ne_Scalar>(library, "ne", operation<Op::Ne>);
  comparison<structured_lt_Tensor, structured_lt_Scalar>(library, "lt", operation<Op::Lt>);
  comparison<structured_le_Tensor, structured_le_Scalar>(library, "le", operation<Op::Le>);
  comparison<structured_gt_Tensor, structured_gt_Scalar>(library, "gt",
                                                         [](Value a, Value b) { return a > b; });
  comparison<structured_ge_Tensor, structured_ge_Scalar>(library, "ge",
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
  binary<structured_sigmoid_backward>(library,
                                      {"sigmoid_backward", "", "sigmoid_backward.grad_input"},
                                      Dtypes::Floating, sigmoid_backward);
  binary<structured_tanh_backward>(library, {"tanh_backward", "", "tanh_backward.grad_input"},
                                   Dtypes::Floating, tanh_backward);
}

}  // namespace
}  // namespace ext::aten
