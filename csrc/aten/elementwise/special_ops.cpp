// Special functions, and the operators on a floating-point number's representation.
#include <ATen/native/BinaryOps.h>
#include <ATen/ops/digamma_meta.h>
#include <ATen/ops/erfinv_meta.h>
#include <ATen/ops/i0_meta.h>
#include <ATen/ops/ldexp_native.h>
#include <ATen/ops/mvlgamma_native.h>
#include <ATen/ops/nextafter_meta.h>
#include <ATen/ops/polygamma_meta.h>
#include <ATen/ops/special_erfcx_meta.h>
#include <ATen/ops/special_i0e_meta.h>
#include <ATen/ops/special_i1_meta.h>
#include <ATen/ops/special_i1e_meta.h>
#include <ATen/ops/special_log_ndtr_meta.h>
#include <ATen/ops/special_ndtri_meta.h>

#include "aten/elementwise/pointwise.h"
#include "engine/formulas/bessel.h"
#include "engine/formulas/float_bits.h"
#include "engine/formulas/series.h"
#include "engine/formulas/special.h"

namespace ext::aten {
namespace {

using namespace at::meta;

template <class Meta, UnaryFormula kFormula, bool kTakesHalves = true>
void special(torch::Library& library, const std::string& name) {
  const std::string op = "special_" + name;
  define(library, {op, "", op + ".out"}, [name](Outputs& outputs, const at::Tensor& self) {
    Inferred<Meta> iterator(outputs);
    iterator.meta(self);
    Pointwise work(iterator, name.c_str(), Dtypes::Floating);
    TORCH_CHECK_NOT_IMPLEMENTED(kTakesHalves || !at::isReducedFloatingType(work.type()), "\"", name,
                                "\" not implemented for '", work.type(), "'");
    work.finish(in_float<kFormula>(work.input(0)));
  });
}

void polygamma(Outputs& outputs, int64_t order, const at::Tensor& self) {
  Inferred<structured_polygamma> iterator(outputs);
  iterator.meta(order, self);
  Pointwise work(iterator, "polygamma", Dtypes::Floating);
  const Value x = work.input(0);
  work.finish(order == 0   ? in_float<engine::digamma>(x)
              : order == 1 ? in_float<engine::trigamma>(x)
                           : engine::polygamma(order, widen(x)));
}

struct FrexpMeta : at::TensorIteratorBase {
  void meta(const at::Tensor& self) {
    const at::Tensor& mantissa = maybe_get_output(0);
    const at::Tensor& exponent = maybe_get_output(1);
    TORCH_CHECK(self.is_floating_point(), "torch.frexp() only supports floating-point dtypes");
    TORCH_CHECK(mantissa.dtype() == self.dtype(), "torch.frexp() expects mantissa to have dtype ",
                self.dtype(), " but got ", mantissa.dtype());
    TORCH_CHECK(exponent.scalar_type() == at::kInt,
                "torch.frexp() expects exponent to have int dtype but got ", exponent.dtype());
    build(at::TensorIteratorConfig()
              .check_all_same_dtype(false)
              .add_output(mantissa)
              .add_output(exponent)
              .add_const_input(self));
  }
};

void frexp(Outputs& outputs, const at::Tensor& self) {
  Inferred<FrexpMeta>(outputs).meta(self);
  Work work(outputs[0]);
  const auto [mantissa, exponent] = engine::frexp(widen(work.read(self)));
  work.write(outputs[0], mantissa);
  work.submit(outputs[1], exponent);
}

// For an integer exponent. Without this, ATen multiplies by a power that may overflow by itself.
void ldexp_kernel(at::TensorIteratorBase& iterator) {
  check_dtype("ldexp", Dtypes::Integers, iterator.input_dtype(1));
  Work work(iterator.output_base());
  const Value x = widen(work.read(iterator.input_base(0)));
  work.submit(iterator.output_base(), engine::ldexp(x, work.read(iterator.input_base(1))));
}

// ATen's way to that kernel refuses a CPU 0-dim tensor, which every other operator takes.
at::Tensor beside(const at::Tensor& other, const at::Tensor& operand) {
  return operand.is_cpu() && operand.dim() == 0 ? operand.to(other.device()) : operand;
}

at::Tensor ldexp(const at::Tensor& self, const at::Tensor& exponent) {
  return at::native::ldexp(beside(exponent, self), beside(self, exponent));
}

at::Tensor& ldexp_out(const at::Tensor& self, const at::Tensor& exponent, at::Tensor& out) {
  return at::native::ldexp_out(beside(out, self), beside(out, exponent), out);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  unary<structured_erfinv>(library, forms_of("erfinv"), Dtypes::Floating, in_float<engine::erfinv>);
  unary<structured_digamma>(library, forms_of("digamma"), Dtypes::Floating,
                            in_float<engine::digamma>);
  unary<structured_i0>(library, forms_of("i0"), Dtypes::Floating, in_float<engine::i0>);
  special<structured_special_i0e, engine::i0e>(library, "i0e");
  special<structured_special_i1, engine::i1>(library, "i1");
  special<structured_special_i1e, engine::i1e>(library, "i1e");
  special<structured_special_erfcx, engine::erfcx, false>(library, "erfcx");
  special<structured_special_ndtri, engine::ndtri, false>(library, "ndtri");
  special<structured_special_log_ndtr, engine::log_ndtr, false>(library, "log_ndtr");
  special<FloatResultMeta, engine::airy_ai, false>(library, "airy_ai");
  special<FloatResultMeta, engine::bessel_j0, false>(library, "bessel_j0");
  special<FloatResultMeta, engine::bessel_j1, false>(library, "bessel_j1");
  special<FloatResultMeta, engine::bessel_y0, false>(library, "bessel_y0");
  special<FloatResultMeta, engine::bessel_y1, false>(library, "bessel_y1");
  special<FloatResultMeta, engine::spherical_bessel_j0, false>(library, "spherical_bessel_j0");
  special<FloatResultMeta, engine::i0, false>(library, "modified_bessel_i0");
  special<FloatResultMeta, engine::i1, false>(library, "modified_bessel_i1");
  special<FloatResultMeta, engine::k0, false>(library, "modified_bessel_k0");
  special<FloatResultMeta, engine::k1, false>(library, "modified_bessel_k1");
  special<FloatResultMeta, engine::k0e, false>(library, "scaled_modified_bessel_k0");
  special<FloatResultMeta, engine::k1e, false>(library, "scaled_modified_bessel_k1");
  define(library, {"polygamma", "", "polygamma.out"}, polygamma);
  define(library, {"mvlgamma.out"}, at::native::mvlgamma_out);

  binary<structured_nextafter>(library, forms_of("nextafter"), Dtypes::Floating, engine::nextafter);
  define<2>(library, {"", "", "frexp.Tensor_out"}, frexp);
  define(library, {"ldexp.Tensor"}, ldexp);
  define(library, {"ldexp.out"}, ldexp_out);
  define(library, {"ldexp_"}, [](at::Tensor& self, const at::Tensor& exponent) -> at::Tensor& {
    return at::native::ldexp_(self, beside(self, exponent));
  });
  at::native::ldexp_stub.set_privateuse1_dispatch_ptr(ldexp_kernel);
}

}  // namespace
}  // namespace ext::aten
