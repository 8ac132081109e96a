// Moves a range of an iteration between strided memory and a contiguous tile.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <tuple>

#include "targets/host/simd/tile_kernels.h"

namespace ext::host {

struct Range {
  int64_t begin;
  int count;
};

// Up to `most` positions from `first` on, before `end`.
inline Range range_within(int64_t end, int64_t first, int64_t most) {
  return {first, static_cast<int>(std::min(most, end - first))};
}
inline Range part_of(Range whole, int64_t skipped, int64_t most) {
  return range_within(whole.begin + whole.count, whole.begin + skipped, most);
}

inline int blocks_in(int count) { return (count + kBlock - 1) / kBlock; }

template <class Visit>
void with_type_of_size(int element_size, Visit visit) {
  switch (element_size) {
    case 1:
      return visit(uint8_t());
    case 2:
      return visit(uint16_t());
    case 4:
      return visit(uint32_t());
    case 8:
      return visit(uint64_t());
    default:
      return visit(__uint128_t());
  }
}

// A range that lies within one innermost row.
struct Run {
  int64_t offset;
  int64_t stride;
};

// The quotient and the remainder. Many processors divide 32 bits three times as fast as 64.
inline std::pair<int64_t, int64_t> divide(int64_t a, int64_t b) {
  const int64_t quotient =
      (a | b) >> 32 == 0 ? static_cast<uint32_t>(a) / static_cast<uint32_t>(b) : a / b;
  return {quotient, a - quotient * b};
}

inline int64_t offset_of(const Layout& layout, int64_t position) {
  const auto& dims = layout.dims();
  int64_t offset = 0;
  for (size_t d = 0; d + 1 < dims.size(); ++d) {
    const auto [outside, coordinate] = divide(position, dims[d].size);
    offset += coordinate * dims[d].stride;
    position = outside;
  }
  return dims.empty() ? 0 : offset + position * dims.back().stride;
}

inline std::optional<Run> as_run(const Layout& layout, Range range) {
  const auto& dims = layout.dims();
  if (dims.size() > 1 && divide(range.begin, dims[0].size).second + range.count > dims[0].size) {
    return std::nullopt;
  }
  return Run{offset_of(layout, range.begin), dims.empty() ? 0 : dims[0].stride};
}

// Calls visit(position in the range, offset, stride, count) for each innermost row of the range.
template <class Visit>
void for_each_row(const Layout& layout, Range range, Visit visit) {
  if (const auto run = as_run(layout, range)) {
    visit(0, run->offset, run->stride, range.count);
    return;
  }
  const Dim* dims = layout.dims().data();
  const Dim inner = dims[0];
  auto [rest, column] = divide(range.begin, inner.size);
  int64_t coordinates[64];
  int64_t row_offset = 0;
  for (size_t d = 1; d < layout.dims().size(); ++d) {
    std::tie(rest, coordinates[d]) = divide(rest, dims[d].size);
    row_offset += coordinates[d] * dims[d].stride;
  }
  for (int done = 0;; column = 0) {
    const int count = std::min<int64_t>(range.count - done, inner.size - column);
    visit(done, row_offset + column * inner.stride, inner.stride, count);
    done += count;
    if (done == range.count) {
      return;
    }
    size_t d = 1;
    for (; ++coordinates[d] == dims[d].size; coordinates[d++] = 0) {
      row_offset -= (dims[d].size - 1) * dims[d].stride;
    }
    row_offset += dims[d].stride;
  }
}

// Displaced elements are asked for this many positions ahead, where they are unlikely to be cached.
constexpr int kLookAhead = 24;
inline bool is_far_flung(const Access& access) {
  return access.span * size_of(access.dtype) > 1 << 20;
}

// Below this, a tile takes several rows.
constexpr int64_t kShortRow = 256;

// The longest run of positions along which every access of the program has one stride.
inline int64_t row_length_of(const Program& program, int64_t numel) {
  int64_t row_length = numel;
  for (const Access& access : program.accesses) {
    if (const auto& dims = access.layout.dims(); dims.size() > 1) {
      row_length = std::min(row_length, dims[0].size);
    }
  }
  return row_length;
}

// Its rows lie across the cache lines.
inline bool is_transposed(const Access& access) {
  const auto& dims = access.layout.dims();
  return access.buffer != Access::kNoBuffer && dims.size() > 1 && dims[1].stride == 1 &&
         std::abs(dims[0].stride) >= kBlock;
}

inline bool is_within(int64_t displacement, int64_t span) {
  return static_cast<uint64_t>(displacement) <= static_cast<uint64_t>(span);
}

void gather_displaced(std::byte* tile, const std::byte* base, int element_size,
                      const Access& access, Range range, const int64_t* displacements);
void gather(std::byte* tile, const std::byte* base, int element_size, const Layout& layout,
            Range range);
void scatter(std::byte* base, const std::byte* tile, int element_size, const Layout& layout,
             Range range);
// Two arrays in the dimensions that they share, innermost first.
struct RowCopy {
  std::byte* to;
  const std::byte* from;
  int element_size;
  Sizes sizes;
  Sizes to_strides;
  Sizes from_strides;
};
// From memory to memory, with no tile in between. There are at least two dimensions.
void copy_rows(const RowCopy& copy, int64_t first_row, int64_t end_row);
// Writes the offsets themselves.
void gather_offsets(int64_t* tile, int64_t base, const Layout& layout, Range range);
void fill(std::byte* tile, const std::byte* element, int element_size, int count);

}  // namespace ext::host
