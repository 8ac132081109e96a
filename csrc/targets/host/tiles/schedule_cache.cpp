// Remembers schedules.
#include <algorithm>

#include "targets/host/tiles/schedule.h"
#include "targets/ir/cache.h"

namespace ext::host {
namespace {

void describe(Key& key, const Program& program, const Bindings& bindings, const Usage& usage) {
  key.clear();
  key.add(program);
  for (const Access& access : program.accesses) {
    if (access.buffer != Access::kNoBuffer) {
      // A result can take an input's memory.
      const auto* first_at_address =
          std::ranges::find(bindings.memory, bindings.memory[access.buffer]);
      key.add_words(first_at_address - bindings.memory.begin(), bindings.row_bytes(access));
    }
  }
  const auto& [tile, results, callers_cost, lead] = usage;
  key.add_bytes(results.data(), results.size());
  key.add_words(tile, callers_cost, lead.value_or(-1));
}

}  // namespace

BoundSchedule::BoundSchedule(const Program& program, const Bindings& bindings, const Usage& usage)
    : program(program), bindings(bindings) {
  // One for each thread, so that no lock is needed.
  thread_local Key key;
  thread_local Cache<std::shared_ptr<const Schedule>> schedules(1024);
  describe(key, program, bindings, usage);
  schedule = schedules.find_or_make(
      key, [&] { return std::make_shared<const Schedule>(program, bindings, usage); });
}

}  // namespace ext::host
