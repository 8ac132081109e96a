// Launches the kernels of device/sort.cuh.
#include <c10/util/Exception.h>

#include <bit>

#include "targets/cuda/kernels/kernel_kinds.h"

namespace ext::cuda {
namespace {

constexpr int64_t kFewTiles = 64;

int64_t tiles_in_row(const Sort& sort) { return ceil_div(sort.length, kSortTile); }

}  // namespace

// Two arrays of keys, two of positions, and the counts.
size_t scratch_bytes_for(const Sort& sort) {
  const int64_t per_row = 2 * sort.length * (size_of(sort.key_type) + sizeof(uint32_t)) +
                          kDigits * (tiles_in_row(sort) + 1) * sizeof(uint32_t);
  return sort.length <= kSortTile ? 0 : sort.rows * per_row;
}

void run_routine(Gpu& gpu, Stream stream, const Sort& sort, std::byte* scratch) {
  TORCH_CHECK(sort.length <= UINT32_MAX, "On a GPU, a sorted dimension can have at most ",
              UINT32_MAX, " elements, but this one has ", sort.length);
  const auto start = [&](std::string_view step, int64_t blocks_x, int64_t blocks_y, auto... rest) {
    Launch launch{blocks_x, blocks_y};
    launch.add(sort.rows, sort.length, sort.first, sort.count, rest...);
    gpu.launch(
        stream, c10::str(step, name_of(sort.key_type)),
        [&] { return sort_source(step, sort.key_type); }, launch);
  };
  if (sort.length <= kSortTile) {
    const int shift = std::bit_width<uint64_t>(sort.length - 1);
    const int64_t rows = std::min<int64_t>(sort.rows, kSortTile >> shift);
    start("short_rows", ceil_div(sort.rows, rows), 1, sort.positions, sort.keys, shift,
          rows << shift, 0, 0, 0, 0);
    return;
  }

  const int64_t total = sort.rows * sort.length;
  const int64_t tiles = tiles_in_row(sort);
  const int64_t key_bytes = total * size_of(sort.key_type);
  auto* const all_positions = reinterpret_cast<uint32_t*>(scratch + 2 * key_bytes);
  const std::byte* keys = sort.keys;
  const uint32_t* positions = nullptr;
  for (int shift = 0, side = 0; shift < sort.bits; shift += kDigitBits, side = 1 - side) {
    const std::byte* moved_keys = scratch + side * key_bytes;
    const uint32_t* moved_positions = all_positions + side * total;
    const auto pass = [&](std::string_view step, int64_t blocks_x, int64_t blocks_y) {
      start(step, blocks_x, blocks_y, shift + kDigitBits >= sort.bits ? sort.positions : nullptr,
            keys, shift, tiles, positions, moved_keys, moved_positions, all_positions + 2 * total);
    };
    pass("count", sort.rows * tiles, 1);
    tiles <= kFewTiles ? pass("sum_few_counts", sort.rows, 1)
                       : pass("sum_counts", sort.rows, kDigits);
    pass("move", sort.rows * tiles, 1);
    keys = moved_keys;
    positions = moved_positions;
  }
}

}  // namespace ext::cuda
