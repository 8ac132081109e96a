// The row-major places in a plane that max pooling gives.
#pragma once

#include <ATen/core/Tensor.h>

namespace ext::aten {

// Fills `out` with zeros, and the values at their places. A plane is the last `rank` dimensions.
inline void put_at_places(const at::Tensor& out, const at::Tensor& values, const at::Tensor& places,
                          int64_t rank, bool accumulates) {
  const auto outer = [&](const at::Tensor& x) {
    return x.sizes().slice(0, std::max<int64_t>(x.dim() - rank, 0));
  };
  TORCH_CHECK(values.sizes() == places.sizes() && outer(values) == outer(out), "Values of sizes ",
              values.sizes(), " at indices of sizes ", places.sizes(),
              " do not fit planes of sizes ", out.sizes());
  const at::Tensor planes = out.zero_().flatten(-rank);
  accumulates ? planes.scatter_add_(-1, places.flatten(-rank), values.flatten(-rank))
              : planes.scatter_(-1, places.flatten(-rank), values.flatten(-rank));
  if (!planes.is_alias_of(out)) {
    out.copy_(planes.view(out.sizes()));
  }
}

}  // namespace ext::aten
