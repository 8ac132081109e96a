// Distributions with a parameter for each element, and the gradients of their samples.
#include <ATen/ExpandUtils.h>
#include <ATen/core/Tensor.h>

#include <cfloat>

#include "aten/support/boxed.h"
#include "aten/support/results.h"
#include "aten/tensors/draw.h"
#include "engine/formulas/sample_slopes.h"

namespace ext::aten {
namespace {

// The operations of math/samplers.h take and give the bits of doubles.
template <class... Parameters>
Value sample(Draw& draw, Op op, Parameters... parameters) {
  return bit_cast(apply(op, {bit_cast(parameters, DType::UInt64)..., draw.bits()}), DType::Float64);
}

double smallest_normal(at::ScalarType type) {
  return type == at::kDouble ? DBL_MIN : type == at::kHalf ? 0x1p-14 : FLT_MIN;
}

double largest_below_one(at::ScalarType type) {
  return 1 - (type == at::kDouble  ? 0x1p-53
              : type == at::kFloat ? 0x1p-24
              : type == at::kHalf  ? 0x1p-11
                                   : 0x1p-8);
}

const at::Tensor& prepare_samples(Outputs& outputs, std::initializer_list<at::Tensor> parameters) {
  const at::Tensor& first = *parameters.begin();
  at::DimVector sizes;
  for (const at::Tensor& parameter : parameters) {
    check_dtype(engine::Call::name(), Dtypes::Floating, parameter.scalar_type());
    TORCH_CHECK(parameter.dtype() == first.dtype(), "Found dtype ", parameter.scalar_type(),
                " but expected ", first.scalar_type());
    sizes = at::infer_size_dimvector(sizes, parameter.sizes());
  }
  return outputs.prepare(0, sizes, {}, first.options());
}

// A sample of 0 would have no logarithm.
void fill_with_gamma(const at::Tensor& out, const at::Tensor& shape, Generator generator) {
  Draw draw(out, std::move(generator), Dtypes::Floating, "gamma");
  const Value x = sample(draw, Op::DrawGamma, draw.read(shape, at::kDouble));
  draw.finish(maximum(x, constant(x, smallest_normal(out.scalar_type()))));
}

void standard_gamma(Outputs& outputs, const at::Tensor& shape, Generator generator) {
  fill_with_gamma(prepare_samples(outputs, {shape}), shape, std::move(generator));
}

void dirichlet(Outputs& outputs, const at::Tensor& shape, Generator generator) {
  const at::Tensor& out = prepare_samples(outputs, {shape});
  const at::Tensor parts = create_result(out.sizes(), {}, at::kDouble, out.device());
  fill_with_gamma(parts, shape, std::move(generator));
  out.copy_(parts.div(parts.sum(-1, /*keepdim=*/true))
                .clamp(smallest_normal(out.scalar_type()), largest_below_one(out.scalar_type())));
}

void poisson(Outputs& outputs, const at::Tensor& rate, Generator generator) {
  Draw draw(prepare_samples(outputs, {rate}), std::move(generator), Dtypes::Floating, "poisson");
  const Value mean = draw.read(rate, at::kDouble);
  raise_if(!(mean >= 0), "invalid Poisson rate, expected rate to be non-negative");
  draw.finish(sample(draw, Op::DrawPoisson, mean));
}

void binomial(Outputs& outputs, const at::Tensor& count, const at::Tensor& chance,
              Generator generator) {
  TORCH_CHECK_VALUE(
      count.is_floating_point(),
      "binomial only supports floating-point dtypes for count, got: ", count.scalar_type());
  TORCH_CHECK_VALUE(
      chance.is_floating_point(),
      "binomial only supports floating-point dtypes for prob, got: ", chance.scalar_type());
  Draw draw(prepare_samples(outputs, {count, chance}), std::move(generator), Dtypes::Floating,
            "binomial");
  const Value trials = draw.read(count, at::kDouble);
  draw.finish(sample(draw, Op::DrawBinomial, trials, draw.read(chance, at::kDouble)));
}

void gamma_gradient(Outputs& outputs, const at::Tensor& shape, const at::Tensor& x) {
  Work work(prepare_samples(outputs, {shape, x}));
  const Value a = work.read(shape, at::kDouble);
  work.submit(outputs[0], engine::gamma_slope(a, work.read(x, at::kDouble)));
}

void dirichlet_gradient(Outputs& outputs, const at::Tensor& x, const at::Tensor& shape,
                        const at::Tensor& total) {
  Work work(prepare_samples(outputs, {x, shape, total}));
  const Value place = work.read(x, at::kDouble);
  const Value a = work.read(shape, at::kDouble);
  work.submit(outputs[0], engine::beta_slope(place, a, work.read(total, at::kDouble)));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_standard_gamma"}, boxed(standard_gamma));
  define(library, {"_sample_dirichlet"}, boxed(dirichlet));
  define(library, {"poisson"}, boxed(poisson));
  define(library, {"binomial"}, boxed(binomial));
  define(library, {"_standard_gamma_grad"}, boxed(gamma_gradient));
  define(library, {"_dirichlet_grad"}, boxed(dirichlet_gradient));
}

}  // namespace
}  // namespace ext::aten
