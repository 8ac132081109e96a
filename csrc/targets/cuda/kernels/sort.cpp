// Launches the kernels of device/sort.cuh.

#include <c10/util/Exception.h>

#include <bit>

#include "targets/cuda/kernels/kernel_kinds.h"

namespace ext::cuda {
namespace {

constexpr int64_t kFewTiles = 64;

int64_t tiles_in_row(const Sort& sort) { return ceil_div(sort.length, kSortTile); }

Sorting sorting_of(const BoundKernel& bound, const Sort& sort) {
  return {sort, bound.kernel->arrays[Sort::kKeys].access.dtype, bound.address_of(Sort::kKeys),
          reinterpret_cast<int64_t*>(bound.address_of(Sort::kPositions))};
}

}  // namespace

// Two arrays of keys, two of positions, and the counts.
size_t Sorting::scratch_bytes() const {
  const int64_t per_row = 2 * length * (size_of(key_type) + sizeof(uint32_t)) +
                          kDigits * (tiles_in_row(*this) + 1) * sizeof(uint32_t);
  return length <= kSortTile ? 0 : rows * per_row;
}

void Sorting::run(Queue& queue, std::byte* scratch) const {
  TORCH_CHECK(length <= UINT32_MAX, "On a GPU, a sorted dimension can have at most ", UINT32_MAX,
              " elements, but this one has ", length);
  const auto start = [&](std::string_view step, int64_t blocks_x, int64_t blocks_y, auto... rest) {
    Launch launch{blocks_x, blocks_y};
    launch.add(rows, length, first, count, rest...);
    const Source source =
        step_source("sort", step, c10::str("SortArguments<", name_of(key_type), ">"));
    queue.gpu.launch(queue.stream, queue.gpu.function(source), launch);
  };
  if (length <= kSortTile) {
    const int shift = std::bit_width<uint64_t>(length - 1);
    const int64_t at_once = std::min<int64_t>(rows, kSortTile >> shift);
    start("short_rows", ceil_div(rows, at_once), 1, positions, keys, shift, at_once << shift, 0, 0,
          0, 0);
    return;
  }

  const int64_t total = rows * length;
  const int64_t tiles = tiles_in_row(*this);
  const int64_t key_bytes = total * size_of(key_type);
  auto* const all_positions = reinterpret_cast<uint32_t*>(scratch + 2 * key_bytes);
  const std::byte* from_keys = keys;
  const uint32_t* from_positions = nullptr;
  for (int shift = 0, side = 0; shift < bits; shift += kDigitBits, side = 1 - side) {
    const std::byte* moved_keys = scratch + side * key_bytes;
    const uint32_t* moved_positions = all_positions + side * total;
    const auto pass = [&](std::string_view step, int64_t blocks_x, int64_t blocks_y) {
      start(step, blocks_x, blocks_y, shift + kDigitBits >= bits ? positions : nullptr, from_keys,
            shift, tiles, from_positions, moved_keys, moved_positions, all_positions + 2 * total);
    };
    pass("count", rows * tiles, 1);
    tiles <= kFewTiles ? pass("sum_few_counts", rows, 1) : pass("sum_counts", rows, kDigits);
    pass("move", rows * tiles, 1);
    from_keys = moved_keys;
    from_positions = moved_positions;
  }
}

size_t scratch_bytes_for(const BoundKernel& bound, const Sort& sort) {
  return sorting_of(bound, sort).scratch_bytes();
}

void run(Queue& queue, const BoundKernel& bound, const Sort& sort) {
  sorting_of(bound, sort).run(queue, bound.bindings.scratch);
}

}  // namespace ext::cuda
