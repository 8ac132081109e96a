// Launches the kernels of device/sort.cuh and device/select.cuh.

#include <c10/util/Exception.h>

#include <bit>

#include "targets/cuda/kernels/kernel_kinds.h"
#include "targets/ir/scratch_parts.h"

namespace ext::cuda {
namespace {

constexpr int64_t kFewTiles = 64;

int64_t tiles_in_row(const Sort& sort) { return ceil_div(sort.length, kSortTile); }

// A SortArguments. The wanted ranks go to `results`, or without those to `moved`.
Launch sort_launch(const Sort& sort, Sorting::Rows from, int64_t* results, Sorting::Rows moved,
                   int64_t shift, int64_t tiles, const std::byte* counts) {
  TORCH_CHECK(sort.length <= UINT32_MAX, "On a GPU, a sorted dimension can have at most ",
              UINT32_MAX, " elements, but this one has ", sort.length);
  Launch launch;
  launch.add(sort.rows, sort.length, sort.first, sort.count, results, from.keys, shift, tiles,
             from.positions, moved.keys, moved.positions, counts);
  launch.add_struct(from.form);
  return launch;
}

void start_on_grid(Queue& queue, Source source, Launch launch, int64_t x, int64_t y) {
  launch.blocks_x = x;
  launch.blocks_y = y;
  queue.start(std::move(source), std::move(launch));
}

// Of one rank, or of the first few, in rows that are longer than a tile.
class Selection {
 public:
  static bool suits(const Sort& sort) {
    return sort.length > kSortTile &&
           (sort.count == 1 || (sort.first == 0 && sort.count <= sort.length / 4));
  }

  Selection(const Sorting& sort, std::byte* scratch) : sort_(sort), parts_(scratch) {
    tallies_ = parts_.take(passes_ * sort.rows * kDigits * sizeof(uint32_t));
    thresholds_ = parts_.take((passes_ + 1) * sort.rows * 2 * sizeof(uint64_t));
    zeroed_bytes_ = parts_.bytes();
    ties_ = parts_.take(2 * sort.rows * (tiles_ + 1) * sizeof(uint32_t));
    for_chosen_ = parts_.take(sort.count > 1 ? chosen_.scratch_bytes() : 0);
  }

  size_t scratch_bytes() const { return parts_.bytes(); }

  void run(Queue& queue, Sorting::Rows from, int64_t* results) const {
    const bool is_single = sort_.count == 1;
    const Sorting::Rows moved = is_single ? Sorting::Rows{} : chosen_.room_for_input(for_chosen_);
    const auto start = [&](std::string_view step, int64_t known, int64_t x, int64_t y) {
      Launch launch = sort_launch(sort_, from, is_single ? results : nullptr, moved,
                                  (passes_ - 1 - known) * kDigitBits, tiles_, ties_);
      launch.add(known, tallies_, thresholds_);
      start_on_grid(
          queue,
          step_source("select", step, c10::str("SelectArguments<", name_of(sort_.key_type), ">")),
          std::move(launch), x, y);
    };
    queue.clear(tallies_, zeroed_bytes_);
    for (int64_t pass = 0; pass <= passes_; ++pass) {
      start(pass < passes_ ? "tally" : "count_ties", pass, sort_.rows * tiles_, 1);
    }
    start("sum_ties", passes_, sort_.rows, 2);
    start("collect", passes_, sort_.rows * tiles_, 1);
    if (!is_single) {
      chosen_.run(queue, moved, for_chosen_, results);
    }
  }

 private:
  const Sorting sort_;
  const Sorting chosen_{{sort_.bits, sort_.rows, sort_.count, 0, sort_.count}, sort_.key_type};
  const int64_t passes_ = ceil_div(sort_.bits, kDigitBits);
  const int64_t tiles_ = tiles_in_row(sort_);
  ScratchParts parts_;
  std::byte* tallies_;
  std::byte* thresholds_;
  size_t zeroed_bytes_;
  std::byte* ties_;
  std::byte* for_chosen_;
};

Sorting sorting_of(const BoundKernel& bound, const Sort& sort) {
  const bool is_wide = size_of(bound.kernel->arrays[Sort::kKeys].access.dtype) == 8;
  return {sort, is_wide ? DType::UInt64 : DType::UInt32};
}

KeyForm form_of(DType dtype, bool is_descending) {
  const int bytes = size_of(dtype);
  const uint64_t sign = uint64_t{1} << (8 * bytes - 1);
  KeyForm form{.bytes = bytes, .flipped = is_descending ? sign | (sign - 1) : 0};
  if (is_floating(dtype)) {
    const int fraction_bits = dtype == DType::Float64   ? 52
                              : dtype == DType::Float32 ? 23
                              : dtype == DType::Float16 ? 10
                                                        : 7;
    form.sign = sign;
    form.infinity = sign - (uint64_t{1} << fraction_bits);
  } else if (is_signed(dtype)) {
    form.flipped ^= sign;
  }
  return form;
}

}  // namespace

// Two arrays of keys, two of positions, and the counts.
size_t Sorting::scratch_bytes() const {
  const int64_t counts = length <= kSortTile ? 0 : kDigits * (tiles_in_row(*this) + 1);
  return rows * (2 * length * (size_of(key_type) + sizeof(uint32_t)) + counts * sizeof(uint32_t));
}

Sorting::Rows Sorting::side_of(std::byte* scratch, int side) const {
  const int64_t total = rows * length;
  const int64_t key_bytes = total * size_of(key_type);
  return {scratch + side * key_bytes,
          reinterpret_cast<uint32_t*>(scratch + 2 * key_bytes) + side * total};
}

Sorting::Rows Sorting::run(Queue& queue, Rows from, std::byte* scratch, int64_t* results) const {
  const auto start = [&](std::string_view step, const Launch& launch, int64_t x, int64_t y) {
    start_on_grid(queue,
                  step_source("sort", step, c10::str("SortArguments<", name_of(key_type), ">")),
                  launch, x, y);
  };
  if (length <= kSortTile) {
    const int shift = std::bit_width<uint64_t>(length - 1);
    const int64_t at_once = std::min<int64_t>(rows, kSortTile >> shift);
    const Rows moved = results == nullptr ? side_of(scratch, 0) : Rows{};
    start("short_rows", sort_launch(*this, from, results, moved, shift, at_once << shift, nullptr),
          ceil_div(rows, at_once), 1);
    return moved;
  }

  const int64_t tiles = tiles_in_row(*this);
  const std::byte* counts = scratch + 2 * rows * length * (size_of(key_type) + sizeof(uint32_t));
  for (int shift = 0, side = 0; shift < bits; shift += kDigitBits, side = 1 - side) {
    const bool is_last = shift + kDigitBits >= bits;
    const Rows moved = side_of(scratch, side);
    const Sort wanted{bits, rows, length, is_last ? first : 0, is_last ? count : length};
    const Launch pass =
        sort_launch(wanted, from, is_last ? results : nullptr, moved, shift, tiles, counts);
    start("count", pass, rows * tiles, 1);
    tiles <= kFewTiles ? start("sum_few_counts", pass, rows, 1)
                       : start("sum_counts", pass, rows, kDigits);
    start("move", pass, rows * tiles, 1);
    from = moved;
  }
  return from;
}

size_t scratch_bytes_for(const BoundKernel& bound, const Sort& sort) {
  const Sorting sorting = sorting_of(bound, sort);
  return Selection::suits(sort)     ? Selection(sorting, nullptr).scratch_bytes()
         : sort.length <= kSortTile ? 0
                                    : sorting.scratch_bytes();
}

void run(Queue& queue, const BoundKernel& bound, const Sort& sort) {
  const Sorting sorting = sorting_of(bound, sort);
  const Sorting::Rows from{
      .keys = bound.address_of(Sort::kKeys),
      .form = form_of(bound.kernel->arrays[Sort::kKeys].access.dtype, sort.is_descending != 0)};
  auto* const results = reinterpret_cast<int64_t*>(bound.address_of(Sort::kPositions));
  if (Selection::suits(sort)) {
    Selection(sorting, bound.bindings.scratch).run(queue, from, results);
  } else {
    sorting.run(queue, from, bound.bindings.scratch, results);
  }
}

}  // namespace ext::cuda
