// Puts pooled maxima back at their places.
#include "aten/nn/places.h"
#include "aten/support/boxed.h"
#include "aten/support/meta.h"

namespace ext::aten {
namespace {

at::DimVector unpooled_sizes(const at::Tensor& self, const at::Tensor& places,
                             at::IntArrayRef plane, int64_t rank) {
  TORCH_CHECK(places.scalar_type() == at::kLong, "elements in indices should be type int64",
              rank == 2 ? c10::str(" but got: ", places.scalar_type()) : "");
  TORCH_CHECK(std::ssize(plane) == rank, "There should be exactly ",
              rank == 2 ? "two elements (" : "three elements (depth, ",
              "height, width) in output_size, but got ", plane.size(), " elements.");
  TORCH_CHECK(self.dim() == rank + 1 || self.dim() == rank + 2, "Input to max_unpooling", rank,
              "d should be a ", rank + 1, "d or ", rank + 2, "d Tensor, but got a tensor with ",
              self.dim(), " dimensions.");
  TORCH_CHECK(self.sizes() == places.sizes(),
              "Expected shape of indices to be same as that of the input tensor (", self.sizes(),
              ") but got indices tensor with shape: ", places.sizes());
  TORCH_CHECK(std::ranges::count(self.sizes().slice(1), 0) == 0, "max_unpooling", rank,
              "d(): Expected input to have non-zero size for non-batch dimensions, but got ",
              self.sizes());
  check_dtype("max_unpool", Dtypes::Floating, self.scalar_type());
  at::DimVector sizes(self.sizes());
  std::ranges::copy(plane, sizes.end() - rank);
  return sizes;
}

void max_unpool2d(Outputs& outputs, const at::Tensor& self, const at::Tensor& places,
                  at::IntArrayRef plane) {
  put_at_places(prepare_like(outputs, self, unpooled_sizes(self, places, plane, 2)), self, places,
                2,
                /*accumulates=*/false);
}

void max_unpool3d(Outputs& outputs, const at::Tensor& self, const at::Tensor& places,
                  at::IntArrayRef plane, at::IntArrayRef stride, at::IntArrayRef padding) {
  for (const auto& [name, numbers] : {std::pair("stride", stride), std::pair("padding", padding)}) {
    TORCH_CHECK(numbers.size() == 3,
                "There should be exactly three elements (depth, height, width) in ", name,
                ", but got: ", numbers.size(), " elements.");
  }
  TORCH_CHECK(std::ranges::min(stride) > 0,
              "strides should be greater than zero, but got stride: ", stride);
  put_at_places(outputs.prepare(0, unpooled_sizes(self, places, plane, 3), {}, self.options()),
                self, places, 3, /*accumulates=*/false);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"max_unpool2d", "", "max_unpool2d.out"}, boxed(max_unpool2d));
  define(library, {"max_unpool3d", "", "max_unpool3d.out"}, boxed(max_unpool3d));
}

}  // namespace
}  // namespace ext::aten
