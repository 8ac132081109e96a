// Activations and their gradients. Each is a formula with its operator's arguments, in which
// tensors are values and numbers are doubles. Half types compute in float.
#include <ATen/MemoryOverlap.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/elu_backward_meta.h>
#include <ATen/ops/elu_meta.h>
#include <ATen/ops/gelu_backward_meta.h>
#include <ATen/ops/gelu_meta.h>
#include <ATen/ops/glu_meta.h>
#include <ATen/ops/hardshrink_backward_meta.h>
#include <ATen/ops/hardshrink_meta.h>
#include <ATen/ops/hardsigmoid_backward_meta.h>
#include <ATen/ops/hardsigmoid_meta.h>
#include <ATen/ops/leaky_relu_backward_meta.h>
#include <ATen/ops/leaky_relu_meta.h>
#include <ATen/ops/mish_meta.h>
#include <ATen/ops/silu_backward_meta.h>
#include <ATen/ops/silu_meta.h>
#include <ATen/ops/softplus_backward_meta.h>
#include <ATen/ops/softplus_meta.h>
#include <ATen/ops/softshrink_backward_meta.h>
#include <ATen/ops/softshrink_meta.h>
#include <ATen/ops/threshold_backward_meta.h>
#include <ATen/ops/threshold_meta.h>

#include <numbers>

#include "aten/elementwise/pointwise.h"
#include "aten/support/boxed.h"
#include "aten/support/results.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

using namespace at::meta;

// For the operators that ATen has no meta class for.
struct PlainMeta : at::TensorIteratorBase {
  void meta(const auto&... arguments) {
    at::TensorIteratorConfig config;
    config.add_output(maybe_get_output());
    const auto add = [&]<class T>(const T& argument) {
      if constexpr (std::is_same_v<T, at::Tensor>) {
        config.add_const_input(argument);
      }
    };
    (add(arguments), ...);
    build(config);
  }
};

// A number that CPU rounds to the tensor's dtype before it compares.
struct Limit {
  Value value;
};

template <class T>
using Argument = std::conditional_t<
    std::is_same_v<T, Value>, at::Tensor,
    std::conditional_t<std::is_same_v<T, double> || std::is_same_v<T, Limit>, at::Scalar, T>>;

template <class T>
T parameter(Pointwise& work, const Argument<T>& argument) {
  if constexpr (std::is_same_v<T, Value>) {
    return widen(work.read(argument, work.type()));
  } else if constexpr (std::is_same_v<T, Limit>) {
    return {widen(work.argument(argument))};
  } else if constexpr (std::is_same_v<T, double>) {
    return argument.toDouble();
  } else {
    return argument;
  }
}

template <class Meta, class... Parameters>
void activation(torch::Library& library, const Overloads& names, Value (*formula)(Parameters...),
                Dtypes accepted = Dtypes::Floating) {
  define_pure(
      library, names, BoxedKernel([=, op = names.functional](Outputs& outputs, c10::IValue* boxed) {
        [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
          const std::tuple<Argument<Parameters>...> arguments{
              detail::unbox<Argument<Parameters>>(boxed[kIndex])...};
          Inferred<Meta> iterator(outputs);
          iterator.meta(std::get<kIndex>(arguments)...);
          Pointwise work(iterator, op.c_str(), accepted);
          work.finish(std::apply(
              formula, std::tuple{parameter<Parameters>(work, std::get<kIndex>(arguments))...}));
        }(std::index_sequence_for<Parameters...>());
      }));
}

Value sigmoid(Value x) { return apply(Op::Sigmoid, {x}); }
Value tanh(Value x) { return apply(Op::Tanh, {x}); }

Value elu(Value x, double alpha, double scale, double input_scale) {
  return where(x < 0, expm1(x * input_scale) * (alpha * scale), x * scale);
}

Value elu_backward(Value gradient, double alpha, double scale, double input_scale, bool is_result,
                   Value x) {
  const Value slope = is_result ? x + alpha * scale : exp(x * input_scale) * (alpha * scale);
  return where(x <= 0, gradient * input_scale * slope, gradient * scale);
}

constexpr double kGeluCubic = 0.044715;
constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

bool is_by_tanh(std::string_view approximation) {
  TORCH_CHECK(approximation == "none" || approximation == "tanh",
              "approximate argument must be either none or tanh.");
  return approximation == "tanh";
}

// Twice the normal distribution's integral, less one.
Value gelu_curve(Value x, bool by_tanh) {
  return by_tanh ? tanh((x + x * x * x * kGeluCubic) * kRootOfTwoOverPi)
                 : apply(Op::Erf, {x * (std::numbers::sqrt2 / 2)});
}

Value gelu(Value x, std::string_view approximation) {
  const Value curve = gelu_curve(x, is_by_tanh(approximation));
  return x * 0.5 * (curve + 1);
}

Value gelu_backward(Value gradient, Value x, std::string_view approximation) {
  const bool by_tanh = is_by_tanh(approximation);
  const Value curve = gelu_curve(x, by_tanh);
  const Value square = x * x;
  const Value slope =
      by_tanh ? (1 - curve * curve) * (square * (3 * kGeluCubic) + 1) : exp(square * -0.5);
  return gradient * 0.5 * (curve + 1 + x * slope * kRootOfTwoOverPi);
}

Value shrink_backward(Value gradient, Value x, Limit limit) {
  return where(abs(x) <= limit.value, 0, gradient);
}
Value hardshrink(Value x, Limit limit) { return shrink_backward(x, x, limit); }
Value softshrink(Value x, double limit) {
  return where(x > limit, x - limit, where(x < -limit, x + limit, x * 0));
}

Value ramp_to_six(Value x) { return minimum(maximum(x + 3, constant(x, 0)), constant(x, 6)); }
Value hardsigmoid(Value x) { return ramp_to_six(x) / 6; }
Value hardsigmoid_backward(Value gradient, Value x) { return where(abs(x) < 3, gradient / 6, 0); }
Value hardswish(Value x) { return x * ramp_to_six(x) / 6; }
Value hardswish_backward(Value gradient, Value x) {
  return where(x <= -3, 0, where(x < 3, gradient * (x / 3 + 0.5), gradient));
}

Value hardtanh_backward(Value gradient, Value x, double lowest, double highest) {
  return where((x <= lowest) | (x >= highest), 0, gradient);
}

Value leaky_relu(Value x, double slope) { return where(x > 0, x, x * slope); }
Value leaky_relu_backward(Value gradient, Value x, double slope, bool) {
  return where(x > 0, gradient, gradient * slope);
}

Value log_sigmoid_backward(Value gradient, Value x) { return gradient * sigmoid(-x); }

Value mish(Value x) { return x * tanh(log1p(exp(x))); }
Value mish_backward(Value gradient, Value x) {
  const Value gate = tanh(log1p(exp(x)));
  return gradient * (gate + x * sigmoid(x) * (1 - gate * gate));
}

Value silu(Value x) { return x / (exp(-x) + 1); }
Value silu_backward(Value gradient, Value x) {
  const Value gate = sigmoid(x);
  return gradient * gate * (x * (1 - gate) + 1);
}

Value softplus(Value x, double beta, double linear_from) {
  const Value scaled = x * beta;
  return where(scaled > linear_from, x, log1p(exp(scaled)) / beta);
}
Value softplus_backward(Value gradient, Value x, double beta, double linear_from) {
  const Value scaled = x * beta;
  return where(scaled > linear_from, gradient, gradient * sigmoid(scaled));
}

void threshold(Outputs& outputs, const at::Tensor& self, const at::Scalar& limit,
               const at::Scalar& value) {
  Inferred<structured_threshold> iterator(outputs);
  iterator.meta(self, limit, value);
  Pointwise work(iterator, "threshold", Dtypes::NoBool);
  const Value x = work.input(0);
  const Value is_cut = widen(x) <= work.wide_argument(limit);
  work.finish(where(is_cut, work.argument(value), x));
}

void threshold_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                        const at::Scalar& limit) {
  Inferred<structured_threshold_backward> iterator(outputs);
  iterator.meta(gradient, self, limit);
  Pointwise work(iterator, "threshold_backward", Dtypes::NoBool);
  const Value x = widen(work.read(self, work.type()));
  const Value is_cut = x <= work.wide_argument(limit);
  work.finish(apply(Op::Where, {is_cut, work.argument(0), work.read(gradient, work.type())}));
}

// The buffer is CPU's; the gradient here does without it.
void log_sigmoid(Outputs& outputs, const at::Tensor& self) {
  check_dtype("log_sigmoid", Dtypes::Floating, self.scalar_type());
  const at::Tensor& out = outputs.prepare(0, self.sizes(), {}, self.options());
  at::assert_no_internal_overlap(out);
  Work work(out);
  const Value x = widen(work.read(self));
  const Value tail = exp(-abs(x));
  work.write(outputs.prepare(1, self.sizes(), {}, self.options()), tail);
  work.submit(out, minimum(x, constant(x, 0)) - log1p(tail));
}

// The result is laid out like the input, whatever the slope's strides are.
void prelu(Outputs& outputs, const at::Tensor& self, const at::Tensor& slope) {
  const at::Tensor& out = outputs.prepare(0, self.sizes(), dense_strides_of(self), self.options());
  const at::TensorIterator iterator = at::TensorIteratorConfig()
                                          .add_output(out)
                                          .add_const_input(self)
                                          .add_const_input(slope)
                                          .build();
  Pointwise work(iterator, "prelu", Dtypes::Floating);
  const Value x = widen(work.input(0));
  work.finish(where(x > 0, x, x * widen(work.input(1))));
}

void prelu_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                    const at::Tensor& slope) {
  const at::Tensor is_positive = self.gt(0);
  outputs[0] = gradient.where(is_positive, gradient.mul(slope));
  outputs[1] = gradient.mul(self).masked_fill_(is_positive, 0);
}

void glu(Outputs& outputs, const at::Tensor& self, int64_t dim) {
  Inferred<structured_glu> iterator(outputs);
  iterator.meta(self, dim);
  Pointwise work(iterator, "glu", Dtypes::Floating);
  // The iterator only borrowed its inputs, which are gone.
  const std::vector<at::Tensor> halves = self.chunk(2, dim);
  const Value gate = sigmoid(widen(work.read(halves.back())));
  work.finish(widen(work.read(halves.front())) * gate);
}

void glu_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                  int64_t dim) {
  const std::vector<at::Tensor> halves = self.chunk(2, dim);
  const at::Tensor gate = halves.at(1).sigmoid();
  const at::Tensor through = gate.mul(gradient);
  outputs.prepare(0, self.sizes(), {}, self.options())
      .copy_(at::cat({through, through.mul(halves[0]).mul_(gate.neg().add_(1))}, dim));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  activation<structured_elu>(library, forms_of("elu"), elu);
  activation<structured_elu_backward>(library, backward_of("elu"), elu_backward);
  activation<structured_gelu>(library, forms_of("gelu"), gelu);
  activation<structured_gelu_backward>(library, backward_of("gelu"), gelu_backward);
  activation<structured_hardshrink>(library, {"hardshrink", "", "hardshrink.out"}, hardshrink);
  activation<structured_hardshrink_backward>(library, backward_of("hardshrink"), shrink_backward);
  activation<structured_softshrink>(library, {"softshrink", "", "softshrink.out"}, softshrink);
  activation<structured_softshrink_backward>(library, backward_of("softshrink"), shrink_backward);
  activation<structured_hardsigmoid>(library, forms_of("hardsigmoid"), hardsigmoid);
  activation<structured_hardsigmoid_backward>(library, backward_of("hardsigmoid"),
                                              hardsigmoid_backward);
  activation<PlainMeta>(library, forms_of("hardswish"), hardswish);
  activation<PlainMeta>(library, {"hardswish_backward"}, hardswish_backward);
  activation<PlainMeta>(library, backward_of("hardtanh"), hardtanh_backward);
  activation<structured_leaky_relu>(library, forms_of("leaky_relu"), leaky_relu);
  activation<structured_leaky_relu_backward>(library, backward_of("leaky_relu"),
                                             leaky_relu_backward);
  activation<PlainMeta>(library, backward_of("log_sigmoid"), log_sigmoid_backward);
  activation<structured_mish>(library, forms_of("mish"), mish);
  activation<PlainMeta>(library, {"mish_backward"}, mish_backward);
  activation<structured_silu>(library, forms_of("silu"), silu, Dtypes::Inexact);
  activation<structured_silu_backward>(library, backward_of("silu"), silu_backward);
  activation<structured_softplus>(library, {"softplus", "", "softplus.out"}, softplus);
  activation<structured_softplus_backward>(library, backward_of("softplus"), softplus_backward);
  define_pure(library, forms_of("threshold"), boxed(threshold));
  define_pure(library, backward_of("threshold"), threshold_backward);
  define_pure(library, {"log_sigmoid_forward", "", "log_sigmoid_forward.output"},
              boxed(log_sigmoid));
  define_pure(library, {"_prelu_kernel"}, boxed(prelu));
  define_pure(library, {"_prelu_kernel_backward"}, boxed(prelu_backward));
  define_pure(library, {"glu", "", "glu.out"}, boxed(glu));
  define_pure(library, backward_of("glu"), boxed(glu_backward));
  define(library, {"hardtanh", "hardtanh_", "hardtanh.out"}, SharedWithCpu());
  define(library, {"native_dropout_backward"}, SharedWithCpu());
}

}  // namespace
}  // namespace ext::aten
