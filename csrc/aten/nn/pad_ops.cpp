// Padding. The inside, each edge and each corner is a view of the
// input.
#include <ATen/core/Tensor.h>
#include <ATen/ops/constant_pad_nd_native.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/reflection_pad1d_meta.h>
#include <ATen/ops/reflection_pad3d_meta.h>
#include <ATen/ops/replication_pad1d_meta.h>
#include <ATen/ops/replication_pad2d_meta.h>
#include <ATen/ops/replication_pad3d_meta.h>

#include "aten/support/boxed.h"
#include "aten/support/meta.h"

namespace ext::aten {
namespace {

using namespace at::meta;
using at::IntArrayRef;

// A part of the result, and the input's elements in it. Along an edge they repeat or are reversed.
struct Region {
  at::Tensor padded;
  at::Tensor source;
  at::DimVector reversed;
};

// The padding lists the last dimension first.
void for_each_region(const Region& whole, IntArrayRef padding, int64_t dim, bool reflects,
                     c10::function_ref<void(const Region&)> visit) {
  if (padding.empty()) {
    visit(whole);
    return;
  }
  const int64_t before = padding[0];
  const int64_t length = whole.source.size(dim);
  const auto clamped = [&](int64_t place) {
    return std::clamp<int64_t>(place, 0, whole.padded.size(dim));
  };
  const std::array<int64_t, 4> cuts{0, clamped(before), clamped(before + length),
                                    clamped(INT64_MAX)};
  // The inside comes first.
  for (const int part : {1, 0, 2}) {
    const int64_t count = cuts[part + 1] - cuts[part];
    if (count == 0) {
      continue;
    }
    const int64_t edge = part == 0 ? 0 : length - 1;
    const int64_t last = cuts[part + 1] - 1 - before;
    Region region{whole.padded.narrow(dim, cuts[part], count),
                  part == 1  ? whole.source.narrow(dim, cuts[part] - before, count)
                  : reflects ? whole.source.narrow(dim, 2 * edge - last, count)
                             : whole.source.narrow(dim, edge, 1),
                  whole.reversed};
    if (part != 1 && reflects && count > 1) {
      region.reversed.push_back(dim);
    }
    for_each_region(region, padding.slice(2), dim - 1, reflects, visit);
  }
}

at::Tensor reversed_along(const at::Tensor& tensor, IntArrayRef dims) {
  return dims.empty() ? tensor : tensor.flip(dims);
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
  for_each_region({outputs[0], self}, padding, self.dim() - 1, kReflect, [](const Region& region) {
    region.padded.copy_(reversed_along(region.source, region.reversed));
  });
}

template <class Meta, bool kReflect>
void pad_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                  IntArrayRef padding) {
  // The forward result only tells its sizes, and never gets memory.
  Outputs forward;
  Inferred<Meta>(forward).meta(self, padding);
  TORCH_CHECK(gradient.sizes() == forward[0].sizes(), "The gradient of padding has sizes ",
              gradient.sizes(), ", but its result ", forward[0].sizes());
  const at::Tensor& out = prepare_like(outputs, self, self.sizes());
  // Half types round once.
  const at::Tensor sums =
      (at::isReducedFloatingType(out.scalar_type()) ? out.to(at::kFloat) : out).zero_();
  for_each_region({gradient, sums}, padding, self.dim() - 1, kReflect, [&](const Region& region) {
    region.source.add_(reversed_along(region.padded, region.reversed)
                           .to(sums.scalar_type())
                           .sum_to_size(region.source.sizes()));
  });
  out.copy_(sums);
}

template <class Meta, bool kReflect>
void define_padding(torch::Library& library, const std::string& name) {
  define(library, {name, "", name + ".out"}, boxed(pad<Meta, kReflect>));
  define(library, backward_of(name), boxed(pad_backward<Meta, kReflect>));
}

// ATen's kernel fills the inside too, which is worth avoiding only in a large tensor.
at::Tensor pad_with_number(const at::Tensor& self, IntArrayRef padding, const at::Scalar& number) {
  constexpr int64_t kLarge = 1 << 16;
  const int64_t rank = std::ssize(padding) / 2;
  if (self.numel() < kLarge || padding.size() % 2 != 0 || rank == 0 || rank > self.dim() ||
      std::ranges::min(padding) < 0 || std::ranges::max(padding) == 0) {
    return at::native::constant_pad_nd(self, padding, number);
  }
  at::DimVector sizes(self.sizes());
  for (int64_t side = 0; side < 2 * rank; ++side) {
    sizes[self.dim() - 1 - side / 2] += padding[side];
  }
  at::Tensor out = at::empty(sizes, self.options(), self.suggest_memory_format());
  at::Tensor inside = out;
  for (int64_t dim = self.dim() - rank; dim < self.dim(); ++dim) {
    const int64_t before = padding[2 * (self.dim() - 1 - dim)];
    inside.slice(dim, 0, before).fill_(number);
    inside.slice(dim, before + self.size(dim)).fill_(number);
    inside = inside.narrow(dim, before, self.size(dim));
  }
  inside.copy_(self);
  return out;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"constant_pad_nd"}, pad_with_number);
  define_padding<structured_reflection_pad1d, true>(library, "reflection_pad1d");
  define_padding<Reflection2dMeta, true>(library, "reflection_pad2d");
  define_padding<structured_reflection_pad3d, true>(library, "reflection_pad3d");
  define_padding<structured_replication_pad1d, false>(library, "replication_pad1d");
  define_padding<structured_replication_pad2d, false>(library, "replication_pad2d");
  define_padding<structured_replication_pad3d, false>(library, "replication_pad3d");
}

}  // namespace
}  // namespace ext::aten
