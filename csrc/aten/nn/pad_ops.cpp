// Padding by reflection and replication, each as a table of taps.
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/reflection_pad1d_meta.h>
#include <ATen/ops/reflection_pad3d_meta.h>
#include <ATen/ops/replication_pad1d_meta.h>
#include <ATen/ops/replication_pad2d_meta.h>
#include <ATen/ops/replication_pad3d_meta.h>

#include "aten/nn/taps.h"
#include "aten/support/boxed.h"
#include "aten/support/meta.h"

namespace ext::aten {
namespace {

using namespace at::meta;
using at::IntArrayRef;

// The padding lists the last dimension first.
template <bool kReflect>
Taps padding_taps(const at::Tensor& input, const at::Tensor& result, IntArrayRef padding) {
  const int64_t rank = std::ssize(padding) / 2;
  return Taps(axes_of(input, result, rank, [&](int64_t axis, int64_t length, int64_t results) {
    const at::Tensor places =
        Slide{1, 1, padding[2 * (rank - 1 - axis)], 1}.axis(length, results, input).places;
    return Axis{length, kReflect ? (length - 1) - (places.abs() - (length - 1)).abs()
                                 : places.clamp(0, length - 1)};
  }));
}

// ATen has no meta class for this one.
struct Reflection2dMeta : at::impl::MetaBase {
  void meta(const at::Tensor& self, IntArrayRef padding) {
    TORCH_CHECK(padding.size() == 4, "padding size is expected to be 4, but got: ", padding.size());
    TORCH_CHECK((self.dim() == 3 || self.dim() == 4) &&
                    std::ranges::count(self.sizes().slice(self.dim() - 3), 0) == 0,
                "Expected 3D or 4D (batch mode) tensor with possibly 0 batch size and other "
                "non-zero dimensions for input, but got: ",
                self.sizes());
    at::DimVector sizes(self.sizes());
    for (const int64_t axis : {0, 1}) {
      const int64_t dim = self.dim() - 1 - axis;
      const int64_t before = padding[2 * axis];
      const int64_t after = padding[2 * axis + 1];
      TORCH_CHECK(std::max(before, after) < sizes[dim], "Argument #", 4 + 2 * axis,
                  ": Padding size should be less than the corresponding input dimension, but got: "
                  "padding (",
                  before, ", ", after, ") at dimension ", dim, " of input ", self.sizes());
      sizes[dim] += before + after;
    }
    set_output_raw_strided(0, sizes, {},
                           self.options().memory_format(self.suggest_memory_format()));
  }
};

template <class Meta, bool kReflect>
void pad(Outputs& outputs, const at::Tensor& self, IntArrayRef padding) {
  Inferred<Meta>(outputs).meta(self, padding);
  check_dtype("pad", Dtypes::Numbers, self.scalar_type());
  // CPU's kernels keep the memory format, which their meta functions do not tell.
  if (outputs.form() == Outputs::Form::Functional) {
    outputs[0].unsafeGetTensorImpl()->empty_tensor_restride(self.suggest_memory_format());
  }
  padding_taps<kReflect>(self, outputs[0], padding).sum(outputs[0], self);
}

template <class Meta, bool kReflect>
void pad_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                  IntArrayRef padding) {
  // The forward result only tells its sizes, and never gets memory.
  Outputs forward;
  Inferred<Meta>(forward).meta(self, padding);
  TORCH_CHECK(gradient.sizes() == forward[0].sizes(), "The gradient of padding has sizes ",
              gradient.sizes(), ", but its result ", forward[0].sizes());
  padding_taps<kReflect>(self, gradient, padding)
      .spread(prepare_like(outputs, self, self.sizes()), gradient);
}

template <class Meta, bool kReflect>
void define_padding(torch::Library& library, const std::string& name) {
  define(library, {name, "", name + ".out"}, boxed(pad<Meta, kReflect>));
  define(library, backward_of(name), boxed(pad_backward<Meta, kReflect>));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_padding<structured_reflection_pad1d, true>(library, "reflection_pad1d");
  define_padding<Reflection2dMeta, true>(library, "reflection_pad2d");
  define_padding<structured_reflection_pad3d, true>(library, "reflection_pad3d");
  define_padding<structured_replication_pad1d, false>(library, "replication_pad1d");
  define_padding<structured_replication_pad2d, false>(library, "replication_pad2d");
  define_padding<structured_replication_pad3d, false>(library, "replication_pad3d");
}

}  // namespace
}  // namespace ext::aten
