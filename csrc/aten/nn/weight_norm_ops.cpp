// A weight as a direction and a length.
#include <ATen/TensorOperators.h>

#include "aten/reductions/reducing.h"
#include "aten/support/boxed.h"

namespace ext::aten {
namespace {

// Over all dimensions but one, in float for half types.
at::Tensor dot_of_slices(const at::Tensor& a, const at::Tensor& b, int64_t dim) {
  check_dtype("weight_norm", Dtypes::Floating, a.scalar_type());
  const at::ScalarType type = real_type_for(a);
  const DimMask dims = DimMask().set().reset(at::maybe_wrap_dim(dim, a.dim()));
  if (a.numel() == 0) {
    return create_reduced(a, dims, type).zero_();
  }
  return reduce_keeping_dims(Reducer::Sum, a, dims, type, [&](Work& work) {
    const Value first = work.read(a, type);
    return first * (a.is_same(b) ? first : work.read(b.expand_as(a), type));
  });
}

void weight_norm(Outputs& outputs, const at::Tensor& direction, const at::Tensor& length,
                 int64_t dim) {
  const at::Tensor norms = dot_of_slices(direction, direction, dim).sqrt();
  outputs.prepare(0, direction.sizes(), {}, direction.options())
      .copy_(direction * (length.reshape(norms.sizes()) / norms));
  outputs.prepare(1, length.sizes(), {}, norms.options()).copy_(norms.view(length.sizes()));
}

void weight_norm_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& direction,
                          const at::Tensor& length, const at::Tensor& known_norms, int64_t dim) {
  const at::Tensor dots = dot_of_slices(direction, gradient, dim);
  const at::Tensor norms = known_norms.reshape(dots.sizes());
  const at::Tensor by_length = dots / norms;
  const at::Tensor scales = length.reshape(dots.sizes()) / norms;
  outputs.prepare(0, direction.sizes(), {}, direction.options())
      .copy_(scales * gradient - scales * by_length / norms * direction);
  outputs.prepare(1, length.sizes(), {}, length.options()).copy_(by_length.view(length.sizes()));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_weight_norm_interface"}, boxed(weight_norm));
  define(library, {"_weight_norm_interface_backward"}, boxed(weight_norm_backward));
}

}  // namespace
}  // namespace ext::aten
