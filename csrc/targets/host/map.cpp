#include <algorithm>
#include <cstdlib>

#include "targets/host/interpreter.h"
#include "targets/host/kernel_kinds.h"
#include "targets/host/parallel.h"

namespace ext::host {
namespace {

// The iteration as rows, cut into patches of `height` rows and `width` columns.
struct Patches {
  int64_t row_length;
  int width = kTile / 2;  // leaves room in the cache for the tile that is being prefetched
  int height = 1;
};

Patches choose_patches(const Kernel& kernel) {
  int64_t row_length = kernel.numel;
  bool is_transposed = false;
  for (const Access& access : kernel.body.accesses) {
    const auto& dims = access.layout.dims();
    if (dims.size() > 1) {
      row_length = std::min(row_length, dims[0].size);
      is_transposed |= access.buffer != Access::kNoBuffer && dims[1].stride == 1 &&
                       std::abs(dims[0].stride) >= kBlock;
    }
  }
  // Tiles that stay within a row read memory in place, but short rows would make tiles too small.
  if (row_length < kTile / 4) {
    return {kernel.numel};
  }
  // A narrow patch uses a transposed operand's cache lines up before they are evicted.
  if (is_transposed) {
    return {row_length, kBlock, kBlock};
  }
  // Each tile must find its place in the rows, and they are not prefetched, so longer tiles pay.
  return row_length < kernel.numel ? Patches{row_length, kTile} : Patches{row_length};
}

}  // namespace

void run_map(const Kernel& kernel, const Bindings& bindings) {
  const Patches patches = choose_patches(kernel);
  const Schedule schedule(kernel.body, bindings, patches.width);
  const int64_t rows = kernel.numel / patches.row_length;
  const int64_t across = ceil_div(patches.row_length, patches.width);
  const int64_t patch_size = std::min<int64_t>(patches.width, patches.row_length) * patches.height;

  parallel_for(ceil_div(rows, patches.height) * across, patch_size * schedule.cost(),
               [&](int64_t begin, int64_t end) {
                 Interpreter interpreter(schedule);
                 int64_t top = begin / across * patches.height;
                 int64_t left = begin % across * patches.width;
                 for (int64_t patch = begin; patch < end; ++patch, left += patches.width) {
                   if (left >= patches.row_length) {
                     left = 0;
                     top += patches.height;
                   }
                   const int count = std::min<int64_t>(patches.width, patches.row_length - left);
                   for (int64_t row = top; row < std::min(rows, top + patches.height); ++row) {
                     const int64_t first = row * patches.row_length + left;
                     interpreter.run({first, count},
                                     first + (patches.height > 1 ? patches.row_length : count));
                   }
                 }
               });
}

}  // namespace ext::host
