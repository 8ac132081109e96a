// Variances and norms: reductions of a formula, some of which need an earlier reduction.
#include <ATen/OpMathType.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/linalg_vector_norm_meta.h>
#include <ATen/ops/norm_meta.h>
#include <ATen/ops/sum_meta.h>
#include <ATen/ops/view_as_real.h>

#include "aten/reductions/reducing.h"
#include "aten/support/define.h"
#include "aten/support/meta.h"

namespace ext::aten {
namespace {

using namespace at::meta;

Value squared_size(Value x) {
  const Value re = real(x);
  if (!is_complex(x.dtype)) {
    return re * re;
  }
  const Value im = imag(x);
  return re * re + im * im;
}

// In two passes and in double, so that a mean far from zero costs no accuracy.
template <bool kRoot, bool kWithMean>
void spread(Outputs& outputs, const at::Tensor& self, at::OptionalIntArrayRef dims,
            const std::optional<at::Scalar>& correction, bool keepdim) {
  const std::string op = std::string(kRoot ? "std" : "var") + (kWithMean ? "_mean" : "");
  TORCH_CHECK(self.is_floating_point() || self.is_complex(), kWithMean ? op : "std and var",
              " only support floating point and complex dtypes");
  const at::ScalarType real_type = c10::toRealValueType(self.scalar_type());
  const at::ScalarType type = outputs[0].defined() ? outputs[0].scalar_type() : real_type;
  TORCH_CHECK(at::canCast(real_type, type), "result type ", real_type,
              " can't be cast to the desired output type ", type);
  Inferred<structured_sum_dim_IntList>(outputs).meta(self, dims, keepdim, type);
  const at::Tensor& out = outputs[0];
  if (!self.is_complex() && out.numel() > 1) {
    check_dtype(op.c_str(), Dtypes::Floating, type);
  }
  const double count =
      out.numel() == 0 ? 0 : static_cast<double>(self.numel()) / static_cast<double>(out.numel());
  const double freedom = count - correction.value_or(1).toDouble();
  if (freedom <= 0) {
    TORCH_WARN(op,
               "(): degrees of freedom is <= 0. The correction should be less than the number of "
               "elements reduced.");
  }
  if (self.numel() == 0) {
    out.fill_(NAN);
    if (kWithMean) {
      fill_with_nan(outputs.prepare(1, out.sizes(), {}, self.options()));
    }
    return;
  }
  const DimMask mask = mask_of(self, dims);
  const at::ScalarType wide = self.is_complex() ? at::kComplexDouble : at::kDouble;
  const at::Tensor mean = reduce_keeping_dims(Reducer::Sum, self, mask, wide,
                                              [&](Work& work) { return work.read(self, wide); });
  (mean.is_complex() ? at::view_as_real(mean) : mean).div_(count);
  Work work(self);
  const Value deviation = apply(Op::Sub, {work.read(self, wide), work.read(mean)});
  const Value variance =
      work.reduce(Reducer::Sum, squared_size(deviation), mask) / std::max(freedom, 0.0);
  write_result(work, out, kRoot ? apply(Op::Sqrt, {variance}) : variance);
  work.submit();
  if (kWithMean) {
    outputs.prepare(1, out.sizes(), {}, self.options()).copy_(mean.view(out.sizes()));
  }
}

Value norm_of(Work& work, Value x, double order, DimMask dims) {
  if (std::isinf(order)) {
    return work.reduce(order > 0 ? Reducer::Max : Reducer::Min, abs(x), dims);
  }
  if (order == 0 || order == 1) {
    return work.reduce(Reducer::Sum, order == 0 ? cast(x != 0, x.dtype) : abs(x), dims);
  }
  if (order == 2) {
    return apply(Op::Sqrt, {work.reduce(Reducer::Sum, x * x, dims)});
  }
  const Value total = work.reduce(Reducer::Sum, apply(Op::Pow, {abs(x), constant(x, order)}), dims);
  return apply(Op::Pow, {total, constant(total, 1 / order)});
}

void vector_norm(Outputs& outputs, const at::Tensor& self, const at::Scalar& order,
                 at::OptionalIntArrayRef dims, bool keepdim, std::optional<at::ScalarType> type) {
  Inferred<structured_linalg_vector_norm>(outputs).meta(self, order, dims, keepdim, type);
  const at::Tensor& out = outputs[0];
  if (self.numel() == 0) {
    out.zero_();
    return;
  }
  // The norm of one element is its magnitude, without the overflow of a power.
  const double effective_order =
      self.numel() == out.numel() && !order.equal(0) ? 1 : order.toDouble();
  const at::ScalarType real_type = at::toOpMathType(out.scalar_type());
  Work work(self);
  const Value x = self.is_complex() ? abs(work.read(self, c10::toComplexType(real_type)))
                                    : work.read(self, real_type);
  write_result(work, out, norm_of(work, x, effective_order, mask_of(self, dims)));
  work.submit();
}

// The older operator has checks of its own, and then is the newer one.
template <class Meta, class... Type>
void norm(Outputs& outputs, const at::Tensor& self, const std::optional<at::Scalar>& order,
          at::IntArrayRef dims, bool keepdim, Type... type) {
  Inferred<Meta>(outputs).meta(self, as_ref(order), dims, keepdim, type...);
  Outputs prepared(Outputs::Form::Out, outputs[0]);
  vector_norm(prepared, self, order.value_or(2), dims, keepdim, {type...});
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"var.correction", "", "var.correction_out"}, spread<false, false>);
  define(library, {"std.correction", "", "std.correction_out"}, spread<true, false>);
  define<2>(library, {"var_mean.correction", "", ""}, spread<false, true>);
  define<2>(library, {"std_mean.correction", "", ""}, spread<true, true>);
  define_pure(library, {"linalg_vector_norm", "", "linalg_vector_norm.out"}, vector_norm);
  define_pure(library, {"norm.ScalarOpt_dim", "", "norm.out"},
              &norm<structured_norm_ScalarOpt_dim>);
  define_pure(library, {"norm.ScalarOpt_dim_dtype", "", "norm.dtype_out"},
              &norm<structured_norm_ScalarOpt_dim_dtype, at::ScalarType>);
}

}  // namespace
}  // namespace ext::aten
