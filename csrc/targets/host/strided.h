// Moves a range of an iteration between strided memory and a contiguous tile.
#pragma once

#include <cstddef>
#include <optional>

#include "targets/layout.h"

namespace ext::host {

struct Range {
  int64_t begin;
  int count;
};

// A range that lies within one innermost row.
struct Run {
  int64_t offset;
  int64_t stride;
};

inline std::optional<Run> as_run(const Layout& layout, Range range) {
  const auto& dims = layout.dims();
  if (dims.size() <= 1) {
    const int64_t stride = dims.empty() ? 0 : dims[0].stride;
    return Run{range.begin * stride, stride};
  }
  if (range.begin % dims[0].size + range.count > dims[0].size) {
    return std::nullopt;
  }
  Run run{0, dims[0].stride};
  for (const Dim& dim : dims) {
    run.offset += range.begin % dim.size * dim.stride;
    range.begin /= dim.size;
  }
  return run;
}

void gather(std::byte* tile, const std::byte* base, int element_size, const Layout& layout,
            Range range);
void scatter(std::byte* base, const std::byte* tile, int element_size, const Layout& layout,
             Range range);
// Writes the offsets themselves.
void gather_offsets(int64_t* tile, int64_t base, const Layout& layout, Range range);
void fill(std::byte* tile, const std::byte* element, int element_size, int count);

}  // namespace ext::host
