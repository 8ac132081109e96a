// addcmul, addcdiv and lerp, which optimizers are made of. Half types compute in float.

#include <ATen/ops/addcdiv_meta.h>
#include <ATen/ops/addcmul_meta.h>
#include <ATen/ops/lerp_meta.h>

#include "aten/elementwise/pointwise.h"

namespace ext::aten {
namespace {

using namespace at::meta;

template <class Meta, bool kDivide>
void add_scaled(Outputs& outputs, const at::Tensor& self, const at::Tensor& first,
                const at::Tensor& second, const at::Scalar& factor) {
  Inferred<Meta> iterator(outputs);
  iterator.meta(self, first, second, factor);
  Pointwise work(iterator, kDivide ? "addcdiv" : "addcmul", Dtypes::Numbers);
  const Value base = work.input(0);
  const Value scaled = apply(Op::Mul, {work.wide_argument(factor), widen(work.input(1))});
  const Value last = widen(work.input(2));
  const Value result = kDivide ? widen(base) + scaled / last : mul_add(scaled, last, widen(base));
  work.finish(cast(result, base.dtype));
}

// Counts from the nearer end, so that weights of 0 and 1 give that end exactly.
Value interpolate(Value start, Value end, Value weight) {
  const Value is_near_start = abs(weight) < 0.5;
  const Value origin = where(is_near_start, start, end);
  const Value fraction = where(is_near_start, weight, weight - 1);
  return mul_add(fraction, end - start, origin);
}

template <class Meta, class Weight>
void lerp(Outputs& outputs, const at::Tensor& self, const at::Tensor& end, const Weight& weight) {
  Inferred<Meta> iterator(outputs);
  iterator.meta(self, end, weight);
  Pointwise work(iterator, "lerp", Dtypes::Inexact);
  const Value start = work.input(0);
  const Value finish = work.input(1);
  if constexpr (std::is_same_v<Weight, at::Scalar>) {
    work.finish(in_float<interpolate>(start, finish, work.wide_argument(weight)));
  } else {
    work.finish(in_float<interpolate>(start, finish, work.input(2)));
  }
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_pure(library, forms_of("addcmul"), add_scaled<structured_addcmul, false>);
  define_pure(library, forms_of("addcdiv"), add_scaled<structured_addcdiv, true>);
  define_pure(library, forms_of("lerp.Scalar", "Scalar_out"),
              lerp<structured_lerp_Scalar, at::Scalar>);
  define_pure(library, forms_of("lerp.Tensor", "Tensor_out"),
              lerp<structured_lerp_Tensor, at::Tensor>);
}

}  // namespace
}  // namespace ext::aten
