// Remembers schedules, and decides when a program gets generated loops.
#include <algorithm>

#include "targets/host/jit/code_cache.h"
#include "targets/host/tiles/schedule.h"
#include "targets/ir/cache.h"
#include "targets/support/denormals.h"

namespace ext::host {
namespace {

void describe(Key& key, const Program& program, const Bindings& bindings, const Usage& usage) {
  key.clear();
  key.add_bytes(program.code.data(), program.code.size());
  for (const Access& access : program.accesses) {
    const auto& [buffer, dtype, offset, layout, span] = access;
    key.add(layout);
    if (buffer == Access::kNoBuffer) {
      key.add_words(offset);
      continue;
    }
    // Offsets matter only between arrays in one block, and a result can take an input's memory.
    const Access& first = *std::ranges::find_if(program.accesses, [&](const Access& other) {
      return other.buffer != Access::kNoBuffer &&
             bindings.memory[other.buffer] == bindings.memory[access.buffer];
    });
    const std::byte* address = bindings.address(access);
    const bool is_aligned =
        layout.numel() >= kTile && reinterpret_cast<uintptr_t>(address) % 64 == 0;
    key.add_words(
        (&first - program.accesses.data()) << 16 | static_cast<int>(dtype) << 1 | is_aligned,
        address - bindings.address(first), span, bindings.row_bytes(access));
  }
  const auto& [tile, results, callers_cost, lead, fold_length, folds, is_read_back] = usage;
  key.add_bytes(results.data(), results.size());
  key.add_bytes(folds.data(), folds.size());
  key.add_words(tile, callers_cost, lead.value_or(-1), fold_length << 1 | is_read_back);
}

// The positions that a program has been interpreted for, in any shape.
std::shared_ptr<int64_t> heat_of(const Program& program) {
  thread_local Cache<std::shared_ptr<int64_t>> heats(1024);
  Key key;
  key.add_bytes(program.code.data(), program.code.size());
  return heats.find_or_make(key, [] { return std::make_shared<int64_t>(); });
}

// Compiling and interpreting both take longer with each instruction. They meet about here.
constexpr int64_t kHot = 12 << 20;
// What a launch of little work spends on each instruction, in positions.
constexpr int64_t kLeastHeat = 256;

struct Tiers {
  std::shared_ptr<const Schedule> interpreted;
  std::shared_ptr<int64_t> heat;
  std::optional<std::shared_ptr<const Schedule>> compiled;
};

}  // namespace

BoundSchedule::BoundSchedule(const Program& program, const Bindings& bindings, const Usage& usage)
    : program(program), bindings(bindings) {
  // One for each thread, so that no lock is needed.
  thread_local Key key;
  thread_local Cache<Tiers> schedules(1024);
  describe(key, program, bindings, usage);
  auto& [interpreted, heat, compiled] = schedules.find_or_make(key, [&] {
    return Tiers{std::make_shared<const Schedule>(program, bindings, usage), heat_of(program)};
  });
  // LLVM assumes that denormals are kept.
  const JitMode mode =
      flushes_denormals() || interpreted->positions() == 0 ? JitMode::Never : jit_mode();
  if (!compiled && (mode == JitMode::Always || (mode == JitMode::Hot && *heat >= kHot))) {
    compiled = Schedule::compile(program, bindings, usage);
  }
  *heat = std::min(kHot, *heat + std::max(interpreted->positions(), kLeastHeat));
  schedule = mode != JitMode::Never && compiled && *compiled ? *compiled : interpreted;
}

}  // namespace ext::host
