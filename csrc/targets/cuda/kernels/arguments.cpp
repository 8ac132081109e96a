#include "targets/cuda/kernels/arguments.h"

#include <c10/util/Exception.h>

#include <bit>
#include <numeric>

#include "targets/cuda/kernels/row_homes.h"
#include "targets/target.h"

namespace ext::cuda {
namespace {

using Words = c10::SmallVectorImpl<uint64_t>;

constexpr int64_t kWarp = 32;

int64_t power_of_two_above(int64_t n) { return std::bit_ceil(static_cast<uint64_t>(n)); }

Runs runs_of(const Instruction& move, const Access& access, const Sizes& strides, int width,
             const Bindings& bindings) {
  if (strides[0] == 0 && move.op == Op::Load) {
    return Runs::Whole;
  }
  const int size = size_of(access.dtype);
  const int alignment = std::min(16, width * size);
  const bool is_whole =
      strides[0] == 1 && reinterpret_cast<uint64_t>(bindings.address(access)) % alignment == 0 &&
      std::ranges::all_of(std::span(strides).subspan(1),
                          [&](int64_t stride) { return stride * size % alignment == 0; });
  return is_whole ? Runs::Dense : Runs::Broken;
}

// `runs_are_aligned`: whether each run starts at a multiple of the width.
Runs write_space(Words& words, const Program& program, int64_t numel, bool runs_are_aligned,
                 const Variant& variant, const Bindings& bindings) {
  const Sizes own_shape = shape_of(program, numel);
  // A tile lies in the first two dimensions.
  const auto in_order = [&](Sizes sizes) {
    if (variant.turning.across > 1) {
      std::swap(sizes[1], sizes[variant.turning.across]);
    }
    return sizes;
  };
  const Sizes shape = in_order(own_shape);
  const size_t runs_at = words.size();
  words.append({0, shape.size()});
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
  c10::SmallVector<Sizes, 8> strides;
  for (size_t slot = 0; slot < program.accesses.size(); ++slot) {
    const Access& access = program.accesses[slot];
    strides.push_back(numel == 1 ? Sizes{0} : in_order(access.layout.strides_in(own_shape)));
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      words[strides_at + dim * accesses + slot] = strides[slot][dim];
    }
    words[bases_at + slot] = access.buffer == Access::kNoBuffer
                                 ? access.offset
                                 : reinterpret_cast<uint64_t>(bindings.address(access));
    words[spans_at + slot] = access.span;
  }
  std::ranges::copy(program.constants, words.begin() + constants_at);

  Runs runs = !runs_are_aligned               ? Runs::Broken
              : shape.size() == 1             ? Runs::Dense
              : shape[0] % variant.width == 0 ? Runs::Whole
                                              : Runs::Broken;
  for (const Instruction& move : program.code) {
    if (move.op == Op::Load || move.op == Op::Store) {
      runs = std::min(runs, runs_of(move, program.accesses[move.slot], strides[move.slot],
                                    variant.width, bindings));
    }
  }
  words[runs_at] = static_cast<uint64_t>(runs);
  return runs;
}

// What a RowSpace has after its Space. `homes` is null outside a sequence.
void write_homes(Words& words, const Program& program, const RowHomes* homes) {
  for (size_t slot = 0; homes != nullptr && slot < slots(program.accesses.size()); ++slot) {
    words.push_back(slot < program.accesses.size() ? homes->home_of(program.accesses[slot]) : 0);
  }
}

// Where a map's runs are broken, its lanes can lie whole rows apart, so that a thread reads a long
// broadcast row once for all of them. A whole number of sectors keeps the other arrays aligned.
int64_t gap_of_broken_runs(const Kernel& kernel, int width) {
  constexpr int64_t kSectorBytes = 32;
  constexpr int64_t kShortest = 8 * kThreads;
  constexpr int64_t kLongest = (1 << 20) - kThreads;  // or 16 lanes could overflow an Index
  for (const Access& access : kernel.body.accesses) {
    const auto& dims = access.layout.dims();
    if (dims.size() > 1 && dims.back().stride == 0) {
      const int64_t gap =
          std::lcm(kernel.numel / dims.back().size, kSectorBytes / size_of(access.dtype));
      if (gap >= kShortest && gap <= kLongest && 4 * width * gap <= kernel.numel) {
        return gap;
      }
    }
  }
  return kThreads;
}

// What a MapArguments has before its space.
void write_map(Words& words, const Kernel& kernel, int64_t gap, const Bindings& bindings) {
  words.append({reinterpret_cast<uint64_t>(bindings.faults), static_cast<uint64_t>(kernel.numel),
                static_cast<uint64_t>(gap)});
  write_divisor(words, ceil_div(gap, kThreads), bindings.wide_indices);
}

Launch turn_launch(const Kernel& kernel, const Variant& variant, const Bindings& bindings) {
  const Turning& turning = variant.turning;
  const Sizes shape = shape_of(kernel.body, kernel.numel);
  Launch launch{kernel.numel};
  launch.add(bindings.faults);
  for (const int dim : {0, turning.across}) {
    const int shift = dim == 0 ? turning.first_shift : kTurnedTileShift - turning.first_shift;
    const int64_t tiles = ceil_div(shape[dim], 1 << shift);
    write_divisor(launch.words, tiles, variant.wide_indices);
    launch.blocks_x = launch.blocks_x / shape[dim] * tiles;
  }
  launch.add(turning.first_shift);
  write_space(launch.words, kernel.body, kernel.numel, true, variant, bindings);
  return launch;
}

// How the threads share a reduction or a scan. It fixes their order, so only the slabs count.
struct Division {
  int64_t units;
  int64_t steps;       // the runs that make up a unit
  int64_t team;        // threads for each unit in a block
  int64_t splits = 1;  // blocks for each unit

  Division(const Slabs& slabs, bool is_scan) {
    constexpr int64_t kStepsPerThread = 4;  // enough to pay for combining the team
    const bool rows = slabs.inner == 1;
    units = rows ? slabs.outer : ceil_div(slabs.outer * slabs.inner, kReduceWidth);
    steps = rows ? ceil_div(slabs.length, kReduceWidth) : slabs.length;
    const int64_t useful = power_of_two_above(ceil_div(steps, kStepsPerThread));
    // A warp must cover adjacent runs: of one row, or of as many columns as lie side by side.
    const int64_t side_by_side =
        std::min(kWarp, power_of_two_above(ceil_div(slabs.inner, kReduceWidth)));
    const int64_t least = std::min(kWarp / side_by_side, power_of_two_above(steps));
    const int64_t most = kThreads / side_by_side;
    // However many rows there are, a block takes few at a time, so that it can keep them.
    const int64_t to_fill = power_of_two_above(ceil_div(kBlocksToFill * kThreads, units));
    team = std::clamp(rows ? useful : std::min(useful, to_fill), least, most);
    const bool may_be_in_sequence =
        rows && !is_scan && (slabs.length <= Limits().long_row || units >= kFewestBlocks);
    if (team == most && !may_be_in_sequence) {
      splits =
          std::clamp<int64_t>(kBlocksToFill / blocks(), 1, ceil_div(steps, team * kStepsPerThread));
    }
  }

  int64_t blocks() const { return ceil_div(units, kThreads / team); }
};

Launch folding_launch(const Kernel& kernel, const Folding& folding, const Variant& variant,
                      const Bindings& bindings, const ReduceScratch& scratch,
                      const RowHomes* homes) {
  const auto [outer, length, inner] = folding.slabs;
  const bool rows = reduces_rows(folding);
  const bool is_scan = kernel.as<Scan>() != nullptr;
  const Division division(folding.slabs, is_scan);
  const int64_t steps_per_block =
      ceil_div(division.steps, division.splits * division.team) * division.team;

  Launch launch{division.blocks(), ceil_div(division.steps, steps_per_block)};
  Words& words = launch.words;
  launch.add(bindings.faults, length);
  write_divisor(words, inner, variant.wide_indices);
  launch.add(outer * inner, 0);
  const size_t is_striped_at = words.size() - 1;
  launch.add(division.steps, steps_per_block,
             std::countr_zero(static_cast<uint64_t>(division.team)), scratch.parts,
             scratch.tickets);

  const bool runs_are_aligned =
      rows ? outer == 1 || length % variant.width == 0 : inner % variant.width == 0;
  const Runs runs = write_space(words, kernel.body, kernel.numel,
                                runs_are_aligned && !variant.is_heavy, variant, bindings);
  write_homes(words, kernel.body, homes);
  // A scan of a row needs each run in one thread.
  const bool is_striped = runs == Runs::Broken && !(is_scan && rows);
  words[is_striped_at] = is_striped;
  write_space(words, folding.finish, kernel.results(), runs_are_aligned && !is_striped, variant,
              bindings);
  write_homes(words, folding.finish, homes);
  return launch;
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
  if (variant.turning.across > 0) {
    return turn_launch(kernel, variant, bindings);
  }
  decltype(Launch::words) space;
  const Runs runs = write_space(space, kernel.body, kernel.numel, true, variant, bindings);
  const int64_t gap = runs == Runs::Broken ? gap_of_broken_runs(kernel, variant.width) : kThreads;
  Launch launch{ceil_div(kernel.numel, gap * variant.width) * ceil_div(gap, kThreads)};
  write_map(launch.words, kernel, gap, bindings);
  launch.words.append(space);
  return launch;
}

Launch reduce_launch(const Kernel& kernel, const Folding& reduction, const Variant& variant,
                     const Bindings& bindings, const ReduceScratch& scratch) {
  return folding_launch(kernel, reduction, variant, bindings, scratch, nullptr);
}

RowDivision::RowDivision(const Job& sequence) {
  // Locals without room in shared memory should stay in the L2 cache, and a block should take
  // enough rows to pay for fetching what they share; but not at the price of idle multiprocessors.
  constexpr int64_t kLocalBytes = 24 << 20;
  constexpr int64_t kRowsPerBlock = 8;
  int64_t row_bytes = 1;
  for (const auto& [kernel, bindings] : sequence.steps) {
    if (const auto* reduction = kernel->as<Reduction>()) {
      const int64_t teams = kThreads / Division(reduction->slabs, /*is_scan=*/false).team;
      rows_at_a_time =
          std::max(rows_at_a_time, ceil_div(teams, reduction->slabs.outer / sequence.rows));
    }
    row_bytes = std::max(
        row_bytes, std::reduce(bindings.local_row_bytes.begin(), bindings.local_row_bytes.end()));
  }
  rows_at_a_time = std::min(rows_at_a_time, sequence.rows);
  const int64_t wanted =
      std::min(kLocalBytes / (row_bytes * rows_at_a_time), ceil_div(sequence.rows, kRowsPerBlock));
  blocks = std::min(ceil_div(sequence.rows, rows_at_a_time), std::max(kFewestBlocks, wanted));
}

Launch sequence_launch(const Job& sequence, int64_t room) {
  const RowDivision division(sequence);
  const RowHomes homes(sequence, division.rows_at_a_time, sequence.rows > division.blocks, room);
  Launch launch{.blocks_x = division.blocks, .shared_bytes = homes.shared_bytes()};
  launch.add(sequence.rows, division.rows_at_a_time, homes.all().size());
  for (size_t home = 0; home < RowHome::kMost; ++home) {
    launch.add_struct(home < homes.all().size() ? homes.all()[home] : RowHome());
  }
  for (const auto& [kernel, bindings] : sequence.steps) {
    const Variant variant = variant_for(*kernel, bindings, sequence.steps.size());
    if (const auto* reduction = kernel->as<Reduction>()) {
      const Launch alone = folding_launch(*kernel, *reduction, variant, bindings, {}, &homes);
      TORCH_INTERNAL_ASSERT(alone.blocks_y == 1);
      launch.add(reduction->slabs.outer / sequence.rows);
      launch.words.append(alone.words);
    } else {
      const int64_t per_row = kernel->numel / sequence.rows;
      launch.add(per_row);
      write_map(launch.words, *kernel, kThreads, bindings);
      write_space(launch.words, kernel->body, kernel->numel,
                  per_row * division.rows_at_a_time % variant.width == 0, variant, bindings);
      write_homes(launch.words, kernel->body, &homes);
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
