// im2col and col2im.
#include "aten/nn/unfolding.h"
#include "aten/support/boxed.h"

namespace ext::aten {
namespace {

using at::IntArrayRef;

at::DimVector blocks_in(IntArrayRef plane, const Slides& slides) {
  TORCH_CHECK(plane.size() == 2 && slides.size.size() == 2 && slides.stride.size() == 2 &&
                  slides.padding.size() == 2 && slides.dilation.size() == 2,
              "The sizes, dilation, padding and stride of blocks must each be two numbers");
  at::DimVector blocks;
  for (const int64_t axis : {0, 1}) {
    const Slide slide = slides.along(axis);
    TORCH_CHECK(
        slide.taps > 0 && slide.stride > 0 && slide.dilation > 0 && slide.padding >= 0,
        "kernel size, stride and dilation should be greater than zero, and padding not negative");
    blocks.push_back(slide.results_for(plane[axis]));
    TORCH_CHECK(blocks.back() > 0, "No block of size ", slides.size,
                " fits a padded plane of size ", plane);
  }
  return blocks;
}

void im2col(Outputs& outputs, const at::Tensor& self, IntArrayRef size, IntArrayRef dilation,
            IntArrayRef padding, IntArrayRef stride) {
  // With too few dimensions this throws CPU's IndexError.
  const bool has_rows = self.size(1) > 0 && self.size(2) > 0;
  TORCH_CHECK(has_rows && self.dim() <= 4 && self.size(-3) > 0 && self.size(-1) > 0,
              "Expected 3D or 4D (batch mode) tensor with possibly 0 batch size and other non-zero "
              "dimensions for input, but got: ",
              self.sizes());
  check_dtype("im2col", self.scalar_type() == at::kBool ? Dtypes::All : Dtypes::Inexact,
              self.scalar_type());
  const Slides slides{size, stride, padding, dilation};
  const at::DimVector blocks = blocks_in(self.sizes().slice(self.dim() - 2), slides);
  at::DimVector sizes(self.sizes().slice(0, self.dim() - 2));
  sizes.back() *= size[0] * size[1];
  sizes.push_back(blocks[0] * blocks[1]);
  const at::Tensor taps = unfolded(self, slides, blocks);
  // Splitting dimensions always gives a view.
  outputs.prepare(0, sizes, {}, self.options()).view(taps.sizes()).copy_(taps);
}

void col2im(Outputs& outputs, const at::Tensor& self, IntArrayRef plane, IntArrayRef size,
            IntArrayRef dilation, IntArrayRef padding, IntArrayRef stride) {
  TORCH_CHECK(self.dim() == 2 || self.dim() == 3,
              "Expected 2D or 3D (batch mode) tensor for input, but got: ", self.sizes());
  check_dtype("col2im", self.scalar_type() == at::kBool ? Dtypes::All : Dtypes::Inexact,
              self.scalar_type());
  const Slides slides{size, stride, padding, dilation};
  const at::DimVector results = blocks_in(plane, slides);
  const int64_t blocks = results[0] * results[1];
  TORCH_CHECK(self.size(-2) % (size[0] * size[1]) == 0 && self.size(-1) == blocks,
              "An input of sizes ", self.sizes(), " is not ", blocks, " blocks of size ", size);
  at::DimVector sizes(self.sizes().slice(0, self.dim() - 1));
  sizes.back() /= size[0] * size[1];
  sizes.append(plane.begin(), plane.end());
  fold_into(outputs.prepare(0, sizes, {}, self.options()), self, slides, results);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"im2col", "", "im2col.out"}, boxed(im2col));
  define(library, {"col2im", "", "col2im.out"}, boxed(col2im));
}

}  // namespace
}  // namespace ext::aten
