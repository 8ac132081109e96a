// Operators that choose between values: clamp, where and masked_fill_.
#include <ATen/MemoryOverlap.h>
#include <ATen/native/TypeProperties.h>
#include <ATen/ops/clamp_max_meta.h>
#include <ATen/ops/clamp_meta.h>
#include <ATen/ops/clamp_min_meta.h>
#include <ATen/ops/result_type.h>

#include "aten/elementwise/pointwise.h"
#include "aten/support/meta.h"

namespace ext::aten {
namespace {

using namespace at::meta;

void clamp_to_numbers(const at::TensorIteratorBase& iterator, const std::optional<at::Scalar>& min,
                      const std::optional<at::Scalar>& max) {
  Pointwise work(iterator, "clamp", Dtypes::NoBool);
  Value x = work.input(0);
  x = min ? maximum(x, work.argument(*min)) : x;
  work.finish(max ? minimum(x, work.argument(*max)) : x);
}

void clamp(Outputs& outputs, const at::Tensor& self, const std::optional<at::Scalar>& min,
           const std::optional<at::Scalar>& max) {
  Inferred<structured_clamp> iterator(outputs);
  iterator.meta(self, as_ref(min), as_ref(max));
  clamp_to_numbers(iterator, min, max);
}

void clamp_min(Outputs& outputs, const at::Tensor& self, const at::Scalar& min) {
  Inferred<structured_clamp_min> iterator(outputs);
  iterator.meta(self, min);
  clamp_to_numbers(iterator, min, {});
}

void clamp_max(Outputs& outputs, const at::Tensor& self, const at::Scalar& max) {
  Inferred<structured_clamp_max> iterator(outputs);
  iterator.meta(self, max);
  clamp_to_numbers(iterator, {}, max);
}

// ATen's meta function refuses a CPU 0-dim tensor here, which every other operator takes.
at::Tensor on_device_of(const at::Tensor& self, const std::optional<at::Tensor>& bound) {
  const bool is_cpu_number = bound && bound->defined() && bound->is_cpu() && bound->dim() == 0;
  return is_cpu_number ? bound->to(self.device()) : bound.value_or(at::Tensor());
}

void clamp_tensor(Outputs& outputs, const at::Tensor& self, const std::optional<at::Tensor>& min,
                  const std::optional<at::Tensor>& max) {
  const at::Tensor lowest = on_device_of(self, min);
  const at::Tensor highest = on_device_of(self, max);
  const at::OptionalTensorRef lowest_ref(lowest);
  const at::OptionalTensorRef highest_ref(highest);
  Inferred<structured_clamp_Tensor> iterator(outputs);
  iterator.meta(self, lowest_ref, highest_ref);
  Pointwise work(iterator, "clamp",
                 lowest.defined() && highest.defined() ? Dtypes::NoBool : Dtypes::Real);
  Value x = work.input(0);
  x = lowest.defined() ? maximum(x, work.read(lowest, work.type())) : x;
  work.finish(highest.defined() ? minimum(x, work.read(highest, work.type())) : x);
}

struct WhereMeta : at::TensorIteratorBase {
  void meta(const at::Tensor& condition, const at::Tensor& self, const at::Tensor& other,
            at::ScalarType type) {
    const at::Tensor& out = maybe_get_output();
    TORCH_CHECK(!out.defined() || out.scalar_type() == type, "Expected out type to be ", type,
                " but got ", out.scalar_type());
    if (condition.scalar_type() == at::kByte) {
      TORCH_WARN_ONCE(
          "where received a uint8 condition tensor, which is deprecated. Use a boolean condition "
          "instead.");
    } else {
      TORCH_CHECK(condition.scalar_type() == at::kBool,
                  "where expected condition to be a boolean tensor, but got a tensor with dtype ",
                  condition.scalar_type());
    }
    // Any of the three inputs may be a CPU number, which is more than TensorIterator allows.
    const c10::Device device = (out.defined()         ? out
                                : !condition.is_cpu() ? condition
                                : !self.is_cpu()      ? self
                                                      : other)
                                   .device();
    for (const at::Tensor* input : {&condition, &self, &other}) {
      TORCH_CHECK(input->device() == device || (input->is_cpu() && input->dim() == 0),
                  "Expected all tensors to be on the same device, but found at least two devices, ",
                  device, " and ", input->device(), "!");
    }
    build(at::TensorIteratorConfig()
              .check_all_same_dtype(false)
              .check_all_same_device(false)
              .declare_static_dtype_and_device(type, device)
              .add_output(out)
              .add_owned_const_input(as_converted_on_cpu(condition, at::kBool))
              .add_owned_const_input(as_converted_on_cpu(self, type))
              .add_owned_const_input(as_converted_on_cpu(other, type)));
  }
};

void where_self(Outputs& outputs, const at::Tensor& condition, const at::Tensor& self,
                const at::Tensor& other) {
  const at::ScalarType type = at::result_type(self, other);
  Inferred<WhereMeta>(outputs).meta(condition, self, other, type);
  Work work(outputs[0]);
  work.submit(outputs[0], apply(Op::Where, {work.read(condition, at::kBool), work.read(self, type),
                                            work.read(other, type)}));
}

// A complex number and a tensor of a half type make a type that only copies handle.
bool has_half_parts(at::ScalarType type) {
  return at::isComplexType(type) && at::elementSize(type) == 4;
}

at::Tensor widened(const at::Tensor& tensor) { return tensor.to(at::kComplexFloat); }

template <class Overload>
Overload where_overload(const char* name) {
  return {name, where_self, /*is_pure=*/false};
}

at::Tensor where_functional(const at::Tensor& condition, const at::Tensor& self,
                            const at::Tensor& other) {
  using T = const at::Tensor&;
  static auto overload = where_overload<detail::Functional<1, T, T, T>>("where.self");
  const at::ScalarType type = at::result_type(self, other);
  return has_half_parts(type) ? overload(condition, widened(self), widened(other)).to(type)
                              : overload(condition, self, other);
}

at::Tensor& where_out(const at::Tensor& condition, const at::Tensor& self, const at::Tensor& other,
                      at::Tensor& out) {
  using T = const at::Tensor&;
  static auto overload = where_overload<detail::OneOut<T, T, T>>("where.self_out");
  if (!has_half_parts(at::result_type(self, other))) {
    return overload(condition, self, other, out);
  }
  const at::Tensor result = where_functional(condition, self, other);
  Outputs(Outputs::Form::Out, out)
      .prepare(0, result.sizes(), result.strides(), result.options())
      .copy_(result);
  return out;
}

struct MaskedMeta : at::TensorIteratorBase {
  void meta(const at::Tensor& self, const at::Tensor& mask) {
    TORCH_CHECK(mask.scalar_type() == at::kBool,
                "masked_fill_ only supports boolean masks, but got mask with dtype ", mask.dtype());
    at::assert_no_partial_overlap(self, mask);
    build(at::TensorIteratorConfig()
              .set_check_mem_overlap(false)
              .check_all_same_dtype(false)
              .allow_cpu_scalars(true)
              .resize_outputs(false)
              .add_output(self)
              .add_const_input(mask));
  }
};

void masked_fill(Outputs& outputs, const at::Tensor& self, const at::Tensor& mask,
                 c10::function_ref<Value(Work&)> value) {
  Inferred<MaskedMeta>(outputs).meta(self, mask);
  // Where elements share an address, it is filled if any of them is.
  at::Tensor elements = self;
  at::Tensor chosen = mask;
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if (self.stride(dim) == 0 && self.size(dim) > 1) {
      TORCH_WARN_ONCE(
          "Use of masked_fill_ on expanded tensors is deprecated. Clone the tensor first.");
      chosen = chosen.to(self.device()).expand_as(elements).any(dim, /*keepdim=*/true);
      elements = elements.narrow(dim, 0, 1);
    }
  }
  Work work(elements);
  work.submit(elements,
              apply(Op::Where, {work.read(chosen, at::kBool), value(work), work.read(elements)}));
}

void masked_fill_number(Outputs& outputs, const at::Tensor& self, const at::Tensor& mask,
                        const at::Scalar& value) {
  masked_fill(outputs, self, mask,
              [&](Work& work) { return work.number(value, self.scalar_type()); });
}

void masked_fill_tensor(Outputs& outputs, const at::Tensor& self, const at::Tensor& mask,
                        const at::Tensor& value) {
  TORCH_CHECK(value.dim() == 0,
              "masked_fill_ only supports a 0-dimensional value tensor, but got tensor with ",
              value.dim(), " dimension(s).");
  // A value of another dtype must be read to see whether it fits.
  if (value.device() != self.device() || value.dtype() != self.dtype()) {
    masked_fill_number(outputs, self, mask, value.item());
    return;
  }
  masked_fill(outputs, self, mask,
              [&](Work& work) { return work.read(value, self.scalar_type()); });
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_pure(library, forms_of("clamp"), clamp);
  define_pure(library, forms_of("clamp_min"), clamp_min);
  define_pure(library, forms_of("clamp_max"), clamp_max);
  define_pure(library, forms_of("clamp.Tensor", "Tensor_out"), clamp_tensor);
  binary<structured_clamp_min_Tensor>(library, forms_of("clamp_min.Tensor", "Tensor_out"),
                                      Dtypes::Real, operation<Op::Maximum>);
  binary<structured_clamp_max_Tensor>(library, forms_of("clamp_max.Tensor", "Tensor_out"),
                                      Dtypes::Real, operation<Op::Minimum>);
  define_pure(library, {"", "masked_fill_.Scalar", ""}, masked_fill_number);
  define(library, {"", "masked_fill_.Tensor", ""}, masked_fill_tensor);
  define_pure(library, {"where.self"}, where_functional);
  define(library, {"where.self_out"}, where_out);
}

}  // namespace
}  // namespace ext::aten
