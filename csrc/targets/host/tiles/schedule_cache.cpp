// Remembers schedules.
#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "targets/host/tiles/schedule.h"
#include "targets/support/words_hash.h"

namespace ext::host {
namespace {

constexpr size_t kMaxCachedSchedules = 1024;

// Equal for two launches only if their schedules are.
void describe(std::vector<int64_t>& key, const Program& program, const Bindings& bindings,
              const Usage& usage) {
  const auto add = [&](auto... words) { (key.push_back(static_cast<int64_t>(words)), ...); };
  key.assign(ceil_div(program.code.size_in_bytes(), sizeof(int64_t)), 0);
  std::memcpy(key.data(), program.code.data(), program.code.size_in_bytes());
  for (const Access& access : program.accesses) {
    // A result can take an input's memory.
    const auto first_at_address =
        access.buffer == Access::kNoBuffer
            ? 0
            : std::ranges::find(bindings.memory, bindings.memory[access.buffer]) -
                  bindings.memory.begin();
    add(access.buffer << 16 | first_at_address << 8 | static_cast<int>(access.dtype), access.offset,
        access.span, bindings.row_bytes(access));
    for (const auto [size, stride] : access.layout.dims()) {
      add(size, stride);
    }
    add(access.layout.dims().size());
  }
  std::ranges::for_each(usage.results, add);
  add(usage.tile, usage.callers_cost, usage.lead.value_or(-1),
      program.code.size() << 32 | program.accesses.size() << 16 | usage.results.size());
}

}  // namespace

BoundSchedule::BoundSchedule(const Program& program, const Bindings& bindings, const Usage& usage)
    : program(program), bindings(bindings) {
  // One for each thread, so that no lock is needed.
  thread_local struct {
    std::vector<int64_t> key;
    std::unordered_map<std::vector<int64_t>, std::shared_ptr<const Schedule>, WordsHash> schedules;
  } cache;
  describe(cache.key, program, bindings, usage);
  if (const auto known = cache.schedules.find(cache.key); known != cache.schedules.end()) {
    schedule = known->second;
    return;
  }
  if (cache.schedules.size() == kMaxCachedSchedules) {
    cache.schedules.clear();
  }
  schedule = cache.schedules[cache.key] =
      std::make_shared<const Schedule>(program, bindings, usage);
}

}  // namespace ext::host
