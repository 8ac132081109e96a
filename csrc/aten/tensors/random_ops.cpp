// Random numbers.
#include <ATen/MemoryOverlap.h>
#include <ATen/OpMathType.h>
#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/native/UnaryOps.h>
#include <ATen/ops/searchsorted.h>

#include <numbers>

#include "aten/indexing/ranks.h"
#include "aten/support/boxed.h"
#include "aten/support/results.h"
#include "aten/tensors/draw.h"

namespace ext::aten {
namespace {

void uniform(at::TensorIteratorBase& iterator, double from, double to, Generator generator) {
  Draw draw(iterator.output_base(), std::move(generator), Dtypes::Floating, "uniform_");
  const Value fraction = draw.fraction(draw.real_type());
  const Value x = cast(mul_add(fraction, constant(fraction, to - from), constant(fraction, from)),
                       to_dtype(iterator.dtype()));
  // Rounding must not reach the open end.
  draw.finish(where(x >= to, constant(x, from), x));
}

void normal(const at::TensorBase& out, double mean, double deviation, Generator generator) {
  at::assert_no_internal_overlap(out);
  Draw draw(out, std::move(generator), Dtypes::Floating, "normal_");
  draw.finish(draw.normal() * deviation + mean);
}

void log_normal(at::TensorIteratorBase& iterator, double mean, double deviation,
                Generator generator) {
  Draw draw(iterator.output_base(), std::move(generator), Dtypes::Floating, "log_normal_");
  draw.finish(exp(draw.normal() * deviation + mean));
}

void exponential(at::TensorIteratorBase& iterator, double rate, Generator generator) {
  TORCH_CHECK(at::isFloatingType(iterator.dtype()),
              "Exponential distribution is a continuous probability distribution. dtype must be a "
              "floating point but you specified ",
              iterator.dtype());
  Draw draw(iterator.output_base(), std::move(generator), Dtypes::Floating, "exponential_");
  const Value x = -log(draw.open_fraction());
  // multinomial divides by this, so it must not round to zero.
  draw.finish((iterator.dtype() == at::kHalf ? maximum(x, constant(x, 0x1p-24)) : x) / rate);
}

void cauchy(at::TensorIteratorBase& iterator, double median, double scale, Generator generator) {
  Draw draw(iterator.output_base(), std::move(generator), Dtypes::Floating, "cauchy_");
  draw.finish(apply(Op::Tan, {(draw.open_fraction() - 0.5) * std::numbers::pi}) * scale + median);
}

void geometric(at::TensorIteratorBase& iterator, double p, Generator generator) {
  Draw draw(iterator.output_base(), std::move(generator), Dtypes::NoBool, "geometric_");
  draw.finish(apply(Op::Ceil, {log(draw.open_fraction()) / std::log1p(-p)}));
}

// Compares all 64 bits, so that small probabilities keep their value.
void bernoulli(const at::TensorBase& out, double p, Generator generator) {
  Draw draw(out, std::move(generator), Dtypes::Real, "bernoulli_");
  const Value bits = draw.bits();
  const Value is_below =
      bits < draw.constant(DType::UInt64, p < 1 ? static_cast<uint64_t>(std::ldexp(p, 64)) : 0);
  draw.finish(is_below | constant(is_below, p == 1));
}

void bernoulli_each(const at::TensorBase& out, const at::TensorBase& probabilities,
                    Generator generator) {
  check_dtype("bernoulli_", Dtypes::Floating, probabilities.scalar_type());
  Draw draw(out, std::move(generator), Dtypes::Real, "bernoulli_");
  const Value p = draw.read(at::Tensor(probabilities).expand(out.sizes()), at::kDouble);
  raise_if(!((p >= 0) & (p <= 1)), "bernoulli(): a probability is not between 0 and 1");
  draw.finish(draw.fraction(DType::Float64) < p);
}

void random_in_range(at::TensorIteratorBase& iterator, uint64_t range, int64_t base,
                     Generator generator) {
  Draw draw(iterator.output_base(), std::move(generator), Dtypes::Real, "random_");
  draw.finish(draw.whole_number(base, range));
}

void random_full_range(at::TensorIteratorBase& iterator, Generator generator) {
  TORCH_CHECK(iterator.element_size(0) == 8 || iterator.dtype() == at::kFloat ||
                  iterator.dtype() == at::kBFloat16,
              "random_ over all 64 bits handles only int64, double, float and bfloat16");
  random_in_range(iterator, 0, 0, std::move(generator));
}

// From 0 up to the largest number below which the dtype holds every whole one.
void random_whole(at::TensorIteratorBase& iterator, Generator generator) {
  const at::ScalarType type = iterator.dtype();
  const int digits = type == at::kDouble     ? 53
                     : type == at::kFloat    ? 24
                     : type == at::kHalf     ? 11
                     : type == at::kBFloat16 ? 8
                     : type == at::kBool     ? 1
                                         : 8 * iterator.element_size(0) - at::isSignedType(type);
  random_in_range(iterator, digits == 64 ? 0 : (uint64_t{1} << digits) + at::isFloatingType(type),
                  0, std::move(generator));
}

void randperm(Outputs& outputs, int64_t count, Generator generator) {
  TORCH_CHECK(count >= 0, "n must be non-negative, got", count);
  const at::Tensor& out = outputs[0];
  at::native::check_supported_max_int_with_precision(count, out);
  const at::Tensor keys = create_result({count}, {}, at::kUInt64, out.device());
  Draw draw(keys, std::move(generator), Dtypes::Integers, "randperm");
  draw.finish(draw.bits());
  out.resize_({count}).copy_(positions_by_rank(keys, 0, /*descending=*/false, 0, count));
}

void multinomial_with_replacement(at::Tensor& out, const at::Tensor& weights, int64_t,
                                  Generator generator) {
  const at::Tensor running = weights.cumsum(-1, at::kDouble);
  const at::Tensor totals = running.narrow(-1, -1, 1);
  Work check(weights);
  const Value weight = check.read(weights);
  raise_if(
      !((weight >= 0) & (weight < INFINITY)),
      "invalid multinomial distribution (encountering probability entry = infinity, NaN or < 0)");
  raise_if(check.read(totals) == 0, "invalid multinomial distribution (sum of probabilities <= 0)");
  check.submit();
  // The targets are above 0, so the first running total to reach one has a weight above 0.
  const at::Tensor targets = create_result(out.sizes(), {}, at::kDouble, out.device());
  Draw draw(targets, std::move(generator), Dtypes::Floating, "multinomial");
  const Value fraction = draw.open_fraction();
  draw.finish(fraction * draw.read(totals));
  at::searchsorted_out(out, running, targets);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"", "uniform_"}, SharedWithCpu());
  define(library, {"", "normal_"}, SharedWithCpu());
  define(library, {"normal.Tensor_Tensor", "", "normal.Tensor_Tensor_out"}, SharedWithCpu());
  define(library, {"normal.Tensor_float", "", "normal.Tensor_float_out"}, SharedWithCpu());
  define(library, {"normal.float_Tensor", "", "normal.float_Tensor_out"}, SharedWithCpu());
  define(library, {"", "log_normal_"}, SharedWithCpu());
  define(library, {"", "exponential_"}, SharedWithCpu());
  define(library, {"", "cauchy_"}, SharedWithCpu());
  define(library, {"", "geometric_"}, SharedWithCpu());
  define(library, {"", "", "bernoulli.out"}, SharedWithCpu());
  define(library, {"", "bernoulli_.Tensor"}, SharedWithCpu());
  define(library, {"", "bernoulli_.float"}, SharedWithCpu());
  define(library, {"", "random_"}, SharedWithCpu());
  define(library, {"", "random_.from"}, SharedWithCpu());
  define(library, {"", "random_.to"}, SharedWithCpu());
  define(library, {"multinomial", "", "multinomial.out"}, SharedWithCpu());
  define(library, {"", "", "randperm.generator_out"}, boxed(randperm));
  using namespace at::native;
  uniform_stub.set_privateuse1_dispatch_ptr(uniform);
  normal_stub.set_privateuse1_dispatch_ptr(aten::normal);
  log_normal_stub.set_privateuse1_dispatch_ptr(log_normal);
  exponential_stub.set_privateuse1_dispatch_ptr(exponential);
  cauchy_stub.set_privateuse1_dispatch_ptr(cauchy);
  geometric_stub.set_privateuse1_dispatch_ptr(geometric);
  bernoulli_scalar_stub.set_privateuse1_dispatch_ptr(bernoulli);
  bernoulli_tensor_stub.set_privateuse1_dispatch_ptr(bernoulli_each);
  random_stub.set_privateuse1_dispatch_ptr(random_whole);
  random_from_to_stub.set_privateuse1_dispatch_ptr(random_in_range);
  random_full_64_bits_range_stub.set_privateuse1_dispatch_ptr(random_full_range);
  multinomial_with_replacement_stub.set_privateuse1_dispatch_ptr(multinomial_with_replacement);
}

}  // namespace
}  // namespace ext::aten
