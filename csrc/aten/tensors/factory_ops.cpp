// Operators that write values without reading any: fill_, linspace, logspace, arange and eye.
#include <ATen/MemoryOverlap.h>
#include <ATen/native/RangeUtils.h>
#include <ATen/ops/scalar_tensor.h>

#include "aten/support/boxed.h"
#include "aten/support/work.h"

namespace ext::aten {
namespace {

// Unlike other operators, fill_ accepts an expanded tensor.
at::Tensor without_repeats(const at::Tensor& self) {
  if (std::ranges::count(self.strides(), 0) == 0) {
    return self;
  }
  at::DimVector sizes(self.sizes());
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    sizes[dim] = self.stride(dim) == 0 ? std::min<int64_t>(sizes[dim], 1) : sizes[dim];
  }
  return self.as_strided(sizes, self.strides());
}

at::Tensor& fill_with_tensor(at::Tensor& self, const at::Tensor& value) {
  TORCH_CHECK(value.dim() == 0, "fill_ only supports 0-dimension value tensor but got tensor with ",
              value.dim(), " dimensions.");
  const IgnoreNames ignore_names;
  without_repeats(self).copy_(self.is_alias_of(value) ? value.clone() : value);
  return self;
}

at::Tensor& fill_with_number(at::Tensor& self, const at::Scalar& value) {
  const at::ScalarType type = self.scalar_type();
  if (!is_native(type) || self.is_neg()) {
    return fill_with_tensor(self, at::scalar_tensor(value, at::TensorOptions(type)));
  }
  const IgnoreNames ignore_names;
  const at::Tensor elements = without_repeats(self);
  Work work(elements);
  // CPU lets a single element of a half type overflow, which is how numbers become 0-dim tensors.
  const bool may_overflow = self.numel() == 1 && at::isReducedFloatingType(type);
  work.submit(elements,
              may_overflow ? work.cast_number(value.toDouble(), type) : work.number(value, type));
  return self;
}

at::Tensor& zero_(at::Tensor& self) { return fill_with_number(self, 0); }

void prepare_for_steps(at::Tensor& out, int64_t steps) {
  TORCH_CHECK(steps >= 0, "number of steps must be non-negative");
  if (out.numel() != steps) {
    out.resize_({steps});
  }
  at::assert_no_internal_overlap(out);
}

// Each half counts from its own end, so that both endpoints are exact.
Value evenly_spaced(Work& work, Value first, Value last, Value span, int64_t steps) {
  // Narrower positions are quicker, and convert to the same numbers.
  const at::ScalarType position_type = steps <= INT32_MAX ? at::kInt : at::kLong;
  const Value last_position = work.number(steps - 1, position_type);
  const Value step = span / cast(last_position, span.dtype);
  const Value position = cast(work.position(), last_position.dtype);
  const Value in_first_half = position < work.number(steps / 2, position_type);
  const Value origin = where(in_first_half, first, last);
  const Value distance = cast(where(in_first_half, position, position - last_position), span.dtype);
  return is_half(span.dtype) ? origin + step * distance : mul_add(step, distance, origin);
}

// CPU computes integers in double, and half types in their own precision.
void linspace(Outputs& outputs, const at::Scalar& start, const at::Scalar& end, int64_t steps) {
  at::Tensor& out = outputs[0];
  prepare_for_steps(out, steps);
  if (steps <= 1) {
    fill_with_number(out, steps == 1 ? start : 0);
    return;
  }
  const at::ScalarType type = out.scalar_type();
  check_dtype("linspace", Dtypes::Numbers, type);
  const DType dtype =
      to_dtype(at::isIntegralType(type, /*includeBool=*/false) ? at::kDouble : type);
  Work work(out);
  const Value first = cast(work.number(start, type), dtype);
  const Value last = cast(work.number(end, type), dtype);
  work.submit(out, evenly_spaced(work, first, last, last - first, steps));
}

// CPU rounds the endpoints and their distance to the dtype, and computes real powers in double.
void logspace(Outputs& outputs, const at::Scalar& start, const at::Scalar& end, int64_t steps,
              double base) {
  at::Tensor& out = outputs[0];
  prepare_for_steps(out, steps);
  if (steps <= 1) {
    fill_with_number(out, steps == 0         ? 0
                          : out.is_complex() ? at::Scalar(std::pow(base, start.toComplexDouble()))
                                             : at::Scalar(std::pow(base, start.toDouble())));
    return;
  }
  const at::ScalarType type = out.scalar_type();
  check_dtype("logspace", Dtypes::Numbers, type);
  const bool is_integral = at::isIntegralType(type, /*includeBool=*/false);
  const DType dtype = to_dtype(out.is_complex() ? type : at::kDouble);
  Work work(out);
  const Value from = work.number(start, type);
  const Value to = work.number(end, type);
  const Value first = cast(from, dtype);
  const Value last = cast(to, dtype);
  const Value exponent =
      evenly_spaced(work, first, last, is_integral ? last - first : cast(to - from, dtype), steps);
  Value power = apply(Op::Pow, {constant(first, base), exponent});
  if (is_integral && base == std::trunc(base)) {
    // A whole power must not be truncated from just below itself.
    const Value is_whole = (exponent >= 0) & (exponent == apply(Op::Trunc, {exponent}));
    power = where(is_whole, apply(Op::Round, {power}), power);
  }
  work.submit(out, power);
}

void arange(Outputs& outputs, const at::Scalar& start, const at::Scalar& end,
            const at::Scalar& step) {
  at::Tensor& out = outputs[0];
  const at::ScalarType type = out.scalar_type();
  check_dtype("arange", Dtypes::NoBool, type);
  const int64_t size = type == at::kLong
                           ? at::native::compute_arange_size<int64_t>(start, end, step)
                           : at::native::compute_arange_size<double>(start, end, step);
  if (out.numel() != size) {
    if (out.numel() > 0) {
      TORCH_WARN("The number of elements in the out tensor of shape ", out.sizes(), " is ",
                 out.numel(), " which does not match the computed number of elements ", size,
                 ". It is resized.");
    }
    out.resize_({size});
  }
  at::assert_no_internal_overlap(out);
  const at::ScalarType exact_type = at::isReducedFloatingType(type) ? at::kFloat
                                    : out.is_floating_point()       ? at::kDouble
                                                                    : at::kLong;
  Work work(out);
  // The upper half of uint64 wraps around, and back again when it is stored.
  const auto exact = [&](const at::Scalar& number) {
    return number.type() == at::kUInt64 ? work.cast_number(number, exact_type)
                                        : work.number(number, exact_type);
  };
  const Value first = exact(start);
  const Value increment = exact(step);
  work.submit(out, mul_add(increment, cast(work.position(), first.dtype), first));
}

at::Tensor& eye_out(int64_t rows, int64_t columns, at::Tensor& out) {
  TORCH_CHECK(rows >= 0, "n must be greater or equal to 0, got ", rows);
  TORCH_CHECK(columns >= 0, "m must be greater or equal to 0, got ", columns);
  out.resize_({rows, columns}).zero_().diagonal().fill_(1);
  return out;
}

at::Tensor& square_eye_out(int64_t size, at::Tensor& out) { return eye_out(size, size, out); }

// A pending fill costs no more than the tensor without memory that autograd asks for.
void efficient_zeros(Outputs& outputs, at::IntArrayRef sizes, std::optional<at::ScalarType> type,
                     std::optional<at::Layout>, std::optional<at::Device> device) {
  outputs
      .prepare(
          0, sizes, {},
          at::TensorOptions(c10::dtype_or_default(type)).device(device.value_or(at::kPrivateUse1)))
      .zero_();
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_efficientzerotensor"}, boxed(efficient_zeros));
  define(library, {"fill_.Scalar"}, fill_with_number);
  define(library, {"fill_.Tensor"}, fill_with_tensor);
  define(library, {"zero_"}, zero_);
  define(library, {"", "", "linspace.out"}, linspace);
  define(library, {"", "", "logspace.out"}, logspace);
  define(library, {"", "", "arange.start_out"}, arange);
  define(library, {"eye.m_out"}, eye_out);
  define(library, {"eye.out"}, square_eye_out);
}

}  // namespace
}  // namespace ext::aten
