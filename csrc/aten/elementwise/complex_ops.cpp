// Operators that go between complex numbers and their parts.
#include <ATen/ops/conj_physical.h>
#include <ATen/ops/polar.h>
#include <torch/version.h>

#include <numbers>

#include "aten/elementwise/pointwise.h"
#include "aten/support/results.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

Value angle(Value x) {
  return is_complex(x.dtype) ? atan2(imag(x), real(x))
                             : where(is_nan(x), x, cast(x < 0, x.dtype) * std::numbers::pi);
}

// The result of a complex tensor is real, unless the out= argument is complex. On CPU,
// abs keeps its layout and angle does not.
template <class Meta, bool kKeepsLayout>
void measure(torch::Library& library, const Overloads& names, Dtypes accepted,
             UnaryFormula formula) {
  define_pure(library, names, [=, op = names.functional](Outputs& outputs, const at::Tensor& self) {
    TORCH_CHECK(!self.is_complex() || outputs.form() != Outputs::Form::InPlace, "In-place ", op,
                " is not supported for complex tensors.");
    at::Tensor& out = outputs[0];
    if (!self.is_complex() || (out.defined() && out.is_complex())) {
      Inferred<Meta> iterator(outputs);
      iterator.meta(self);
      Pointwise work(iterator, op.c_str(), accepted);
      work.finish(formula(work.input(0)));
      return;
    }
    const at::ScalarType type = c10::toRealValueType(self.scalar_type());
    TORCH_CHECK(!out.defined() || at::canCast(type, out.scalar_type()), "result type ", type,
                " can't be cast to the desired output type ", out.scalar_type());
    const at::Tensor result =
        create_result(self.sizes(), kKeepsLayout ? dense_strides_of(self) : std::vector<int64_t>(),
                      type, self.device());
    Work work(result);
    work.submit(result, formula(work.read(self)));
    copy_names(result, self);
    out = out.defined() ? outputs.prepare(0, self.sizes(), {}, result.options().dtype(out.dtype()))
                              .copy_(result)
                        : result;
  });
}

struct FromPartsMeta : at::TensorIteratorBase {
  void meta(const at::Tensor& first, const at::Tensor& second) {
    const auto is_part = [](const at::Tensor& part) {
      return part.is_floating_point() && (part.itemsize() > 2 || part.scalar_type() == at::kHalf);
    };
    const at::ScalarType type = first.scalar_type();
    TORCH_CHECK(is_part(first) && is_part(second),
                "Expected both inputs to be Half, Float or Double tensors but got ", type, " and ",
                second.scalar_type());
    TORCH_CHECK(type == second.scalar_type(), "Expected object of scalar type ", type,
                " but got scalar type ", second.scalar_type(), " for second argument");
    const at::Tensor& out = maybe_get_output();
    TORCH_CHECK(out.scalar_type() == c10::toComplexType(type), "Expected object of scalar type ",
                c10::toComplexType(type), " but got scalar type ", out.scalar_type(),
                " for argument 'out'");
    build(at::TensorIteratorConfig()
              .check_all_same_dtype(false)
              .add_output(out)
              .add_const_input(first)
              .add_const_input(second));
  }
};

at::Tensor& complex_out(const at::Tensor& re, const at::Tensor& im, at::Tensor& out) {
  Outputs outputs(Outputs::Form::Out, out);
  Inferred<FromPartsMeta>(outputs).meta(re, im);
  Work work(out);
  const Value low = work.read(re);
  const Value high = work.read(im);
  if (is_half(low.dtype)) {
    // Programs have no complex32, but its bits are those of its parts side by side.
    const auto bits = [](Value part) { return cast(bit_cast(part, DType::UInt16), DType::UInt32); };
    work.store(view_of(out, DType::UInt32), bits(low) | (bits(high) * 0x1p16));
  } else {
    work.write(out, make_complex(low, high));
  }
  work.submit();
  return out;
}

at::Tensor& polar_out(const at::Tensor& radius, const at::Tensor& angle, at::Tensor& out) {
  Outputs outputs(Outputs::Form::Out, out);
  Inferred<FromPartsMeta>(outputs).meta(radius, angle);
  if (radius.scalar_type() == at::kHalf) {
    TORCH_CHECK_NOT_IMPLEMENTED(TORCH_VERSION_MINOR >= 14, "\"polar\" not implemented for 'Half'");
    return out.copy_(at::polar(radius.to(at::kFloat), angle.to(at::kFloat)));
  }
  Work work(out);
  const Value r = work.read(radius);
  const Value theta = work.read(angle);
  work.submit(out, make_complex(r * cos(theta), r * sin(theta)));
  return out;
}

// The default kernel calls a stub that only PyTorch's own devices have.
at::Tensor& conj_physical_(at::Tensor& self) {
  return self.is_complex() ? at::conj_physical_out(self, self) : self;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  measure<SameTypeMeta, true>(library, forms_of("abs"), Dtypes::Numbers, operation<Op::Abs>);
  measure<FloatResultMeta, false>(library, {"angle", "", "angle.out"}, Dtypes::Inexact, angle);
  unary<SameTypeMeta>(library, {"", "", "conj_physical.out"}, Dtypes::All, engine::conj);
  define(library, {"conj_physical_"}, conj_physical_);
  define(library, {"complex.out"}, complex_out);
  define(library, {"polar.out"}, polar_out);
}

}  // namespace
}  // namespace ext::aten
