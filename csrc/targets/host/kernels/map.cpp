#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/kernels/parts.h"
#include "targets/host/tiles/interpreter.h"
#include "targets/host/tiles/parallel.h"

namespace ext::host {
namespace {

// The iteration as rows, cut into patches of `height` rows and `width` columns.
struct Patches {
  int64_t row_length;
  int width = kTile / 2;  // leaves room in the cache for the tile that is being prefetched
  int height = 1;
};

Patches choose_patches(const Kernel& kernel) {
  const int64_t row_length = row_length_of(kernel.body, kernel.numel);
  if (row_length == kernel.numel) {
    return {row_length};
  }
  // Tiles that stay within a row read memory in place, but short rows would make tiles too small.
  // Tiles of whole rows find a broadcast row as the last one left it.
  if (row_length < kShortRow) {
    const int64_t period = std::lcm<int64_t>(row_length, kBlock);
    return {kernel.numel,
            static_cast<int>(kTile - kTile % (period <= kTile ? period : row_length))};
  }
  // A narrow patch uses a transposed operand's cache lines up before they are evicted.
  if (std::ranges::any_of(kernel.body.accesses, is_transposed)) {
    return {row_length, Panel::kWidest, kBlock};
  }
  // Each tile must find its place in the rows, and they are not prefetched, so longer tiles pay.
  return {row_length, kTile};
}

// One loop walks the rows by itself.
Patches for_schedule(const Patches& patches, const Schedule& schedule) {
  constexpr int kWorthACall = 8 * kTile;
  return schedule.is_one_loop() ? Patches{schedule.positions(), kWorthACall} : patches;
}

// Finding each short row's place would take the interpreter longer than moving it.
std::optional<RowCopy> as_copy_of_short_rows(const BoundKernel& bound) {
  const Program& body = bound.kernel->body;
  if (body.code.size() != 2 || body.code[0].op != Op::Load || body.code[1].op != Op::Store) {
    return std::nullopt;
  }
  const Access& from = body.accesses[body.code[0].slot];
  const Access& to = body.accesses[body.code[1].slot];
  CommonShape shape;
  if (is_transposed(from) || is_transposed(to) || !shape.include(from.layout) ||
      !shape.include(to.layout) || bound.bindings.address(to) == bound.bindings.address(from)) {
    return std::nullopt;
  }
  const Sizes sizes = shape.sizes();
  if (sizes.size() < 2 || sizes[0] >= kTile) {
    return std::nullopt;
  }
  return RowCopy{bound.bindings.address(to),  bound.bindings.address(from),
                 size_of(to.dtype),           sizes,
                 to.layout.strides_in(sizes), from.layout.strides_in(sizes)};
}

class MapParts final : public PartRunner {
 public:
  MapParts(const BoundKernel& map, int64_t lead, bool is_last)
      : patches_(choose_patches(*map.kernel)),
        schedule_(map.kernel->body, map.bindings,
                  {.tile = patches_.width, .lead = lead, .is_read_back = !is_last}),
        interpreter_(schedule_) {
    patches_ = for_schedule(patches_, *schedule_.schedule);
  }

  void run(int64_t begin, int64_t end, int64_t rewound) override {
    interpreter_.rewind_locals(rewound);
    int64_t row_end = (begin / patches_.row_length + 1) * patches_.row_length;
    while (begin < end) {
      const int count = std::min({begin + patches_.width, row_end, end}) - begin;
      interpreter_.run({begin, count}, begin + count);
      begin += count;
      row_end += begin == row_end ? patches_.row_length : 0;
    }
  }

 private:
  Patches patches_;
  const BoundSchedule schedule_;
  Interpreter interpreter_;
};

}  // namespace

std::unique_ptr<PartRunner> map_in_parts(const BoundKernel& map, int64_t lead, bool is_last) {
  return std::make_unique<MapParts>(map, lead, is_last);
}

void run(const BoundKernel& bound, const Map&) {
  const Kernel& kernel = *bound.kernel;
  Patches patches = choose_patches(kernel);
  const BoundSchedule schedule(kernel.body, bound.bindings,
                               {.tile = patches.width, .is_read_back = false});
  if (const auto copy = schedule->is_one_loop() ? std::nullopt : as_copy_of_short_rows(bound)) {
    constexpr int64_t kCostOfARow = 32;
    parallel_for(kernel.numel / copy->sizes[0], 2 * copy->sizes[0] + kCostOfARow,
                 [&](int64_t begin, int64_t end) { copy_rows(*copy, begin, end); });
    return;
  }
  patches = for_schedule(patches, *schedule.schedule);
  if (schedule->repeats_in_rows() && patches.row_length > patches.width) {
    patches.height = std::max(patches.height, 8);
  }
  const int64_t rows = kernel.numel / patches.row_length;
  const int64_t across = ceil_div(patches.row_length, patches.width);
  const int64_t patch_size = std::min<int64_t>(patches.width, patches.row_length) *
                             std::min<int64_t>(patches.height, rows);

  const auto work = [&](int64_t, NextRange next) {
    Interpreter interpreter(schedule);
    for (int64_t begin = 0, end = 0; next(begin, end);) {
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
                          first + (patches.height > 1 && rows > 1 ? patches.row_length : count));
        }
      }
    }
  };
  share_out(ceil_div(rows, patches.height) * across, patch_size * schedule->cost(), INT_MAX, work);
}

}  // namespace ext::host
