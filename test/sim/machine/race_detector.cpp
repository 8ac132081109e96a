#include "machine/race_detector.h"

#include <algorithm>

namespace sim {
namespace {

bool in_same_warp(uint32_t a, uint32_t b) { return a / kWarpSize == b / kWarpSize; }

}  // namespace

RaceDetector::RaceDetector(uint64_t shared_bytes, uint32_t threads)
    : histories_(shared_bytes), lane_horizons_(shared_bytes == 0 ? 0 : threads) {}

std::optional<RaceDetector::Conflict> RaceDetector::record(Access access, uint32_t thread,
                                                           uint64_t offset, uint64_t bytes) {
  for (uint64_t byte = offset; byte < offset + bytes; ++byte) {
    History& history = histories_[byte];
    if (const std::optional<Conflict> found = conflict(history, access, thread)) {
      return found;
    }
    if (access == Access::Store) {
      history.store = {now_, thread};
    } else {
      remember(access == Access::Load ? history.loads : history.atomics, thread);
    }
  }
  return std::nullopt;
}

void RaceDetector::synchronize_block() { block_horizon_ = ++now_; }

void RaceDetector::synchronize_lanes(uint32_t first_thread, Mask lanes) {
  if (histories_.empty()) {
    return;
  }
  ++now_;
  std::array<Time, kWarpSize> merged = {};
  for (const int lane : LanesOf{lanes}) {
    for (int other = 0; other < kWarpSize; ++other) {
      merged[other] = std::max(merged[other], lane_horizons_[first_thread + lane][other]);
    }
    merged[lane] = now_;
  }
  for (const int lane : LanesOf{lanes}) {
    lane_horizons_[first_thread + lane] = merged;
  }
}

bool RaceDetector::is_ordered_before(const Visit& visit, uint32_t thread) const {
  if (visit.time < block_horizon_ || visit.thread == thread) {
    return true;
  }
  return in_same_warp(visit.thread, thread) &&
         visit.time < lane_horizons_[thread][visit.thread % kWarpSize];
}

std::optional<RaceDetector::Conflict> RaceDetector::conflict(const History& history, Access access,
                                                             uint32_t thread) const {
  if (!is_ordered_before(history.store, thread)) {
    return Conflict{Access::Store, history.store.thread};
  }
  for (const Visit& load : history.loads) {
    if (access != Access::Load && !is_ordered_before(load, thread)) {
      return Conflict{Access::Load, load.thread};
    }
  }
  for (const Visit& atomic : history.atomics) {
    if (access != Access::Atomic && !is_ordered_before(atomic, thread)) {
      return Conflict{Access::Atomic, atomic.thread};
    }
  }
  return std::nullopt;
}

void RaceDetector::remember(Visits& visits, uint32_t thread) const {
  auto& [latest, other] = visits;
  // A visit from another warp is the better witness: no __syncwarp can put it in order.
  const bool latest_is_better =
      is_ordered_before(other, thread) || !in_same_warp(latest.thread, thread);
  if (latest_is_better && !is_ordered_before(latest, thread)) {
    other = latest;
  }
  latest = {now_, thread};
}

}  // namespace sim
