// Passes a few rows at a time through all of a sequence's kernels, while they are in the cache.
#include <algorithm>
#include <vector>

#include "targets/host/kernel_kinds.h"
#include "targets/host/parallel.h"

namespace ext::host {
namespace {

constexpr int64_t kElementsInABlock = 1 << 15;

Kernel some_rows_of(const Kernel& whole, int64_t rows, int64_t first, int64_t count) {
  Kernel part = whole;
  const auto narrow = [&](Program& program) {
    for (Access& access : program.accesses) {
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() checks
      auto [row, stride] = split_into_rows(access.layout, rows).value();
      row.push({count, stride});
      access.layout = std::move(row);
      access.offset += first * stride;
    }
  };
  part.numel = whole.numel / rows * count;
  narrow(part.body);
  if (auto& reduction = part.reduction) {
    reduction->outer = reduction->outer / rows * count;
    narrow(reduction->finish);
  }
  return part;
}

}  // namespace

void run_routine(const RowSequence& sequence, std::byte*) {
  const int64_t row_length = sequence.steps[0].kernel->numel / sequence.rows;
  const int64_t block = std::max<int64_t>(1, kElementsInABlock / row_length);
  parallel_for(sequence.rows, row_length, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += block) {
      for (const auto& [whole, bindings] : sequence.steps) {
        const Kernel part =
            some_rows_of(*whole, sequence.rows, first, std::min(block, end - first));
        part.reduction ? run_reduce(part.body, *part.reduction, bindings) : run_map(part, bindings);
      }
    }
  });
}

}  // namespace ext::host
