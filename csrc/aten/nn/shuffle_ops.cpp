// Moves among channels, and between channels and pixels.
#include <ATen/ops/pixel_shuffle_native.h>
#include <ATen/ops/pixel_unshuffle_native.h>

#include "aten/support/boxed.h"
#include "aten/support/meta.h"

namespace ext::aten {
namespace {

// ATen's formulas for other devices forget the input's memory format, which CPU keeps.
template <auto kFormula>
void shuffle(Outputs& outputs, const at::Tensor& self, int64_t factor) {
  const at::Tensor result = kFormula(self, factor);
  prepare_like(outputs, self, result.sizes()).copy_(result);
}

void unshuffle(Outputs& outputs, const at::Tensor& self, int64_t factor) {
  if (self.numel() == 0) {
    // CPU's kernel has a shape of its own for this, and touches no data.
    outputs[0] = at::native::pixel_unshuffle_cpu(self, factor);
  } else {
    shuffle<at::native::math_pixel_unshuffle>(outputs, self, factor);
  }
}

void channel_shuffle(Outputs& outputs, const at::Tensor& self, int64_t groups) {
  TORCH_CHECK(self.dim() > 2,
              "channel_shuffle expects input with > 2 dims, but got input with sizes ",
              self.sizes());
  TORCH_CHECK(groups > 0, "Number of groups to divide channels in must be positive.",
              " Value of groups:", groups);
  const int64_t channels = self.size(1);
  TORCH_CHECK(channels % groups == 0, "Number of channels must be divisible by groups. Got ",
              channels, " channels and ", groups, " groups.");
  if (self.numel() == 0) {
    outputs[0] = self.alias();
    return;
  }
  prepare_like(outputs, self, self.sizes())
      .unflatten(1, {channels / groups, groups})
      .copy_(self.unflatten(1, {groups, channels / groups}).transpose(1, 2));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"channel_shuffle"}, boxed(channel_shuffle));
  define(library, {"pixel_shuffle"}, boxed(shuffle<at::native::math_pixel_shuffle>));
  define(library, {"pixel_unshuffle"}, boxed(unshuffle));
}

}  // namespace
}  // namespace ext::aten
