#include "targets/cuda/kernels/arguments.h"

#include <c10/util/Exception.h>

#include <bit>
#include <numeric>

namespace ext::cuda {
namespace {

using Words = c10::SmallVectorImpl<uint64_t>;

constexpr int64_t kWarp = 32;

int64_t power_of_two_above(int64_t n) { return std::bit_ceil(static_cast<uint64_t>(n)); }

// `runs_are_aligned`: whether each run starts at a multiple of the width.
void write_space(Words& words, const Program& program, int64_t numel, bool runs_are_aligned,
                 const Variant& variant, const Bindings& bindings) {
  const Sizes shape = shape_of(program, numel);
  const auto base_of = [&](const Access& access) -> uint64_t {
    return access.buffer == Access::kNoBuffer
               ? access.offset
               : reinterpret_cast<uint64_t>(bindings.address(access));
  };
  const bool is_dense =
      runs_are_aligned && std::ranges::all_of(program.accesses, [&](const Access& access) {
        const int alignment = std::min(16, variant.width * size_of(access.dtype));
        return access.span > 0
                   ? access.layout.dims().size() <= 1
                   : access.layout.is_contiguous() &&
                         (access.buffer == Access::kNoBuffer || base_of(access) % alignment == 0);
      });
  words.append({is_dense, shape.size()});
  for (int dim = 0; dim < variant.max_rank; ++dim) {
    if (dim < std::ssize(shape)) {
      write_divisor(words, shape[dim], variant.wide_indices);
    } else {
      words.append(3, 0);
    }
  }

  const size_t accesses = slots(program.accesses.size());
  const size_t strides_at = words.size();
  const size_t bases_at = strides_at + variant.max_rank * accesses;
  const size_t spans_at = bases_at + accesses;
  const size_t constants_at = spans_at + accesses;
  words.resize(constants_at + slots(program.constants.size()));
  for (size_t slot = 0; slot < program.accesses.size(); ++slot) {
    const Access& access = program.accesses[slot];
    const Sizes strides = numel == 1 ? Sizes{0} : access.layout.strides_in(shape);
    for (size_t dim = 0; dim < strides.size(); ++dim) {
      words[strides_at + dim * accesses + slot] = strides[dim];
    }
    words[bases_at + slot] = base_of(access);
    words[spans_at + slot] = access.span + bindings.row_bytes(access) / size_of(access.dtype);
  }
  std::ranges::copy(program.constants, words.begin() + constants_at);
}

struct Division {
  int64_t team;    // threads for each unit in a block
  int64_t splits;  // blocks for each unit
};

Division divide(int64_t units, int64_t steps, int64_t units_per_slab, bool rows) {
  constexpr int64_t kStepsPerThread = 8;  // enough to pay for combining the team
  const int64_t useful = power_of_two_above(ceil_div(steps, kStepsPerThread));
  const int64_t to_fill = power_of_two_above(ceil_div(kBlocksToFill * kThreads, units));
  // A warp must cover adjacent runs: of one row, or of as many columns as lie side by side.
  const int64_t side_by_side = std::min(kWarp, power_of_two_above(units_per_slab));
  const int64_t least = rows ? std::min(kWarp, power_of_two_above(steps))
                             : std::min(kWarp / side_by_side, power_of_two_above(steps));
  const int64_t most = rows ? kThreads : kThreads / side_by_side;
  const int64_t team = std::clamp(std::min(useful, to_fill), least, most);
  if (team < most) {
    return {team, 1};
  }
  const int64_t blocks = ceil_div(units, kThreads / team);
  return {team,
          std::max<int64_t>(1, std::min(kBlocksToFill / blocks, steps / (team * kStepsPerThread)))};
}

}  // namespace

// n / size == (high half of n * multiplier + n) >> shift, for n below half the index range.
void write_divisor(Words& words, uint64_t size, bool wide_indices) {
  const int shift = std::bit_width(size - 1);
  const __uint128_t excess = (__uint128_t{1} << shift) - size;
  words.append({size, static_cast<uint64_t>((excess << (wide_indices ? 64 : 32)) / size) + 1,
                static_cast<uint64_t>(shift)});
}

Launch map_launch(const Kernel& kernel, const Variant& variant, const Bindings& bindings) {
  Launch launch;
  launch.blocks_x = ceil_div(kernel.numel, kThreads * variant.width);
  launch.add(bindings.faults, kernel.numel);
  write_space(launch.words, kernel.body, kernel.numel, true, variant, bindings);
  return launch;
}

Launch reduce_launch(const Kernel& kernel, const Folding& reduction, const Variant& variant,
                     const Bindings& bindings, const ReduceScratch& scratch) {
  const bool rows = reduces_rows(reduction);
  const int64_t units_per_slab = ceil_div(reduction.slabs.inner, variant.width);
  const int64_t units = reduction.slabs.outer * units_per_slab;
  const int64_t steps =
      rows ? ceil_div(reduction.slabs.length, variant.width) : reduction.slabs.length;
  const auto [team, splits] = divide(units, steps, units_per_slab, rows);
  const int64_t steps_per_block = ceil_div(steps, splits * team) * team;

  Launch launch;
  launch.blocks_x = ceil_div(units, kThreads / team);
  launch.blocks_y = ceil_div(steps, steps_per_block);
  Words& words = launch.words;
  launch.add(bindings.faults, reduction.slabs.length, reduction.slabs.inner, units);
  write_divisor(words, units_per_slab, variant.wide_indices);
  launch.add(steps, steps_per_block, std::countr_zero(static_cast<uint64_t>(team)), scratch.parts,
             scratch.tickets);

  const int64_t outputs = reduction.slabs.outer * reduction.slabs.inner;
  const bool runs_are_aligned =
      rows ? reduction.slabs.outer == 1 || reduction.slabs.length % variant.width == 0
           : reduction.slabs.inner % variant.width == 0;
  write_space(words, kernel.body, outputs * reduction.slabs.length, runs_are_aligned, variant,
              bindings);
  write_space(words, reduction.finish, kernel.results(),
              kernel.as<Scan>() != nullptr && runs_are_aligned, variant, bindings);
  return launch;
}

RowDivision::RowDivision(const Job& sequence) {
  // The locals should stay in the L2 cache, but not at the price of idle multiprocessors.
  constexpr int64_t kLocalBytes = 24 << 20;
  constexpr int64_t kFewestBlocks = 264;
  int64_t row_bytes = 1;
  for (const auto& [kernel, bindings] : sequence.steps) {
    if (const auto* reduction = kernel->as<Reduction>()) {
      const int64_t team =
          divide(reduction->slabs.outer, ceil_div(reduction->slabs.length, kReduceWidth), 1, true)
              .team;
      rows_at_a_time = std::max(rows_at_a_time,
                                ceil_div(kThreads / team, reduction->slabs.outer / sequence.rows));
    }
    row_bytes = std::max(
        row_bytes, std::reduce(bindings.local_row_bytes.begin(), bindings.local_row_bytes.end()));
  }
  rows_at_a_time = std::min(rows_at_a_time, sequence.rows);
  blocks = std::min(ceil_div(sequence.rows, rows_at_a_time),
                    std::max(kFewestBlocks, kLocalBytes / (row_bytes * rows_at_a_time)));
}

Launch sequence_launch(const Job& sequence) {
  const RowDivision division(sequence);
  Launch launch;
  launch.blocks_x = division.blocks;
  launch.add(sequence.rows, division.rows_at_a_time);
  for (const auto& [kernel, bindings] : sequence.steps) {
    const Variant variant = variant_for(*kernel, bindings);
    if (const auto* reduction = kernel->as<Reduction>()) {
      const Launch alone = reduce_launch(*kernel, *reduction, variant, bindings, {});
      TORCH_INTERNAL_ASSERT(alone.blocks_y == 1);
      launch.add(reduction->slabs.outer / sequence.rows);
      launch.words.append(alone.words);
    } else {
      const int64_t per_row = kernel->numel / sequence.rows;
      launch.add(per_row, bindings.faults, kernel->numel);
      write_space(launch.words, kernel->body, kernel->numel,
                  per_row * division.rows_at_a_time % variant.width == 0, variant, bindings);
    }
  }
  return launch;
}

Launch scatter_launch(const Kernel& kernel, const ScatterPass& pass, const Variant& variant,
                      const Bindings& bindings) {
  Launch launch;
  const auto [outer, turns, inner] = pass.threads;
  launch.blocks_x = ceil_div(outer * turns * inner, kThreads);
  launch.add(bindings.faults, pass.step, outer * turns * inner, pass.length);
  write_divisor(launch.words, turns, variant.wide_indices);
  write_divisor(launch.words, inner, variant.wide_indices);
  launch.add_struct(pass.tables);
  write_space(launch.words, kernel.body, kernel.numel, true, variant, bindings);
  return launch;
}

}  // namespace ext::cuda
