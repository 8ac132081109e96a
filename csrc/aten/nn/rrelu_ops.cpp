// A leaky rectifier whose slopes are random in training.
#include <ATen/ops/leaky_relu.h>

#include "aten/support/define.h"
#include "aten/support/devices.h"

namespace ext::aten {
namespace {

// The noise is written too, but is no result.
at::Tensor rrelu(Outputs outputs, const at::Tensor& self, const at::Tensor& noise,
                 const at::Scalar& lower, const at::Scalar& upper, bool training,
                 std::optional<at::Generator> generator) {
  check_on_one_device({self, noise});
  check_dtype("rrelu", Dtypes::Floating, self.scalar_type());
  TORCH_CHECK(self.sizes() == noise.sizes(),
              "noise tensor shape must match self tensor shape. Got self.shape = ", self.sizes(),
              " noise.shape = ", noise.sizes());
  const at::Tensor& out = outputs.prepare(0, self.sizes(), {}, self.options());
  if (!training) {
    return out.copy_(at::leaky_relu(self, (lower.toDouble() + upper.toDouble()) / 2));
  }
  noise.uniform_(lower.toDouble(), upper.toDouble(), std::move(generator));
  return out.copy_(self.mul(noise.masked_fill_(self.le(0).logical_not(), 1)));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using at::Scalar;
  using at::Tensor;
  using Source = std::optional<at::Generator>;
  define(library, {"rrelu_with_noise"},
         [](const Tensor& self, Tensor& noise, const Scalar& lower, const Scalar& upper,
            bool training, Source source) {
           return rrelu(Outputs(), self, noise, lower, upper, training, std::move(source));
         });
  define(library, {"rrelu_with_noise_"},
         [](Tensor& self, Tensor& noise, const Scalar& lower, const Scalar& upper, bool training,
            Source source) -> Tensor& {
           rrelu(Outputs(Outputs::Form::InPlace, self), self, noise, lower, upper, training,
                 std::move(source));
           return self;
         });
  define(library, {"rrelu_with_noise.out"},
         [](const Tensor& self, Tensor& noise, const Scalar& lower, const Scalar& upper,
            bool training, Source source, Tensor& out) -> Tensor& {
           rrelu(Outputs(Outputs::Form::Out, out), self, noise, lower, upper, training,
                 std::move(source));
           return out;
         });
}

}  // namespace
}  // namespace ext::aten
