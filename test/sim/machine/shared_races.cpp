#include "machine/shared_races.h"

namespace sim {

std::optional<SharedRaces::Conflict> SharedRaces::record(Access access, uint32_t thread,
                                                         uint64_t offset, uint64_t bytes) {
  for (uint64_t byte = offset; byte < offset + bytes; ++byte) {
    History& history = histories_[byte];
    if (const std::optional<Conflict> found = conflict(history, access, thread)) {
      return found;
    }
    if (access == Access::Store) {
      history.store = ordering_.visit_by(thread);
    } else {
      remember(access == Access::Load ? history.loads : history.atomics, thread);
    }
  }
  return std::nullopt;
}

std::optional<SharedRaces::Conflict> SharedRaces::conflict(const History& history, Access access,
                                                           uint32_t thread) const {
  if (!ordering_.is_before_in_block(history.store, thread)) {
    return Conflict{Access::Store, static_cast<uint32_t>(history.store.thread)};
  }
  for (const Visit& load : history.loads) {
    if (access != Access::Load && !ordering_.is_before_in_block(load, thread)) {
      return Conflict{Access::Load, static_cast<uint32_t>(load.thread)};
    }
  }
  for (const Visit& atomic : history.atomics) {
    if (access != Access::Atomic && !ordering_.is_before_in_block(atomic, thread)) {
      return Conflict{Access::Atomic, static_cast<uint32_t>(atomic.thread)};
    }
  }
  return std::nullopt;
}

void SharedRaces::remember(Visits& visits, uint32_t thread) const {
  auto& [latest, other] = visits;
  // A visit from another warp is the better witness: no __syncwarp can put it in order.
  const bool latest_is_better =
      ordering_.is_before_in_block(other, thread) || !Ordering::in_same_warp(latest.thread, thread);
  if (latest_is_better && !ordering_.is_before_in_block(latest, thread)) {
    other = latest;
  }
  latest = ordering_.visit_by(thread);
}

}  // namespace sim
