// A block of bags is combined in registers, and goes through the body while it is in the cache.
#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/products/outlet.h"
#include "targets/host/simd/bag_kernels.h"

namespace ext::host {
namespace {

template <class T>
void combine(const BoundKernel& bound, const Bags& shape,
             void (*loop)(const BagBlock<T>&, Rows<T>)) {
  const auto array = [&]<class Element>(int index, Element) {
    return reinterpret_cast<const Element*>(
        bound.kernel->arrays[index].exists() ? bound.address_of(index) : nullptr);
  };
  const DType dtype = bound.kernel->arrays[Bags::kTable].access.dtype;
  const int64_t depth = ceil_div(shape.entries, shape.batch * shape.bags);
  const int64_t height =
      std::min<int64_t>(shape.inner == 1 ? BagBlock<T>::kMostPlanes : 1, shape.outer);
  // Long bags make short blocks, so that threads can share a few.
  const int64_t width = std::clamp<int64_t>(
      std::min(kTile / shape.inner, ceil_div(kCostWorthAThread, depth * shape.inner)), 1,
      shape.bags);
  const int64_t down = ceil_div(shape.outer, height);
  const int64_t across = ceil_div(shape.bags, width);
  const int64_t stride = round_up(width * shape.inner, kBlock) + kBlock;
  const int64_t plane_size = shape.rows * shape.inner;
  const Placement placement{{}, shape.bags * shape.inner};
  for_each_item<T>(
      bound, placement, width * shape.inner, shape.batch * down * across,
      height * width * (shape.inner + 8) * (depth + 2), height * stride,
      [&](Outlet<T>& outlet, T* outcomes, int64_t item) {
        const auto [rest, column] = divide(item, across);
        const auto [member, row] = divide(rest, down);
        Range planes = range_within(shape.outer, row * height, height);
        planes.begin += member * shape.outer;
        const Range bags = range_within(shape.bags, column * width, width);
        const std::byte* table =
            bound.address_of(Bags::kTable) + planes.begin * plane_size * size_of(dtype);
        loop({shape,
              {table, plane_size, dtype},
              planes.count,
              array(Bags::kPicks, int64_t()),
              array(Bags::kWeights, T()),
              array(Bags::kBegins, int64_t()),
              array(Bags::kEnds, int64_t()),
              member * shape.bags + bags.begin,
              bags.count},
             {outcomes, stride});
        outlet.write(0, planes,
                     {bags.begin * shape.inner, static_cast<int>(bags.count * shape.inner)},
                     {outcomes, stride});
      });
}

}  // namespace

void run(const BoundKernel& bound, const Bags& bags) {
  if (sum_dtype(*bound.kernel) == DType::Float64) {
    combine(bound, bags, bag_kernels().doubles);
  } else {
    combine(bound, bags, bag_kernels().floats);
  }
}

}  // namespace ext::host
