#include "machine/ordering.h"

#include <algorithm>

namespace sim {

void Ordering::start_block() {
  synchronize_block();
  block_start_ = now_;
  has_read_strongly_ = has_acquired_ = false;
}

void Ordering::synchronize_lanes(uint32_t first_thread, Mask lanes) {
  lane_horizons_.resize(threads_);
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

void Ordering::fence() {
  last_fence_ = ++now_;
  has_acquired_ = has_read_strongly_;
}

void Ordering::note_strong(Access access) {
  has_read_strongly_ |= access != Access::Store;
  if (access != Access::Load && last_fence_ > block_start_) {
    if (published_.empty() || published_.back().start != block_start_) {
      published_.push_back({block_start_, 0});
    }
    published_.back().end = last_fence_;
  }
}

bool Ordering::is_published(const Visit& visit) const {
  const Time time = visit.time;
  const auto later = std::ranges::upper_bound(published_, time, {}, &Period::start);
  return later != published_.begin() && time < later[-1].end;
}

}  // namespace sim
