// Which memory accesses of a launch are ordered, by barriers within a block and by fences between.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "machine/lanes.h"

namespace sim {

enum class Access { Load, Store, Atomic };

// It advances at each synchronization, and goes on from one block to the next.
using Time = uint64_t;

// An earlier access. One of time 0 is ordered before all.
struct Visit {
  Time time : 47 = 0;
  uint64_t thread : 16 = 0;
  uint64_t is_strong : 1 = 0;  // Atomic or volatile.
};

// Any number of threads may load, or update atomically, at once. Two of them are remembered: the
// latest, and one that is not ordered before it.
using Visits = std::array<Visit, 2>;

class Ordering {
 public:
  explicit Ordering(uint32_t threads) : threads_(threads) {}

  void start_block();
  void synchronize_block() { block_horizon_ = ++now_; }
  void synchronize_lanes(uint32_t first_thread, Mask lanes);

  // A block publishes what it did before a fence by a strong write after it. It sees what others
  // have published after a strong read and then a fence.
  void fence();
  void note_strong(Access access);

  Visit visit_by(uint32_t thread, bool is_strong = false) const {
    return {now_, thread, is_strong};
  }
  bool is_of_this_block(const Visit& visit) const { return visit.time >= block_start_; }

  bool is_before(const Visit& visit, uint32_t thread) const {
    if (!is_of_this_block(visit)) {
      return visit.time == 0 || (has_acquired_ && is_published(visit));
    }
    return is_before_in_block(visit, thread);
  }

  // For shared memory, which a block does not get from an earlier one.
  bool is_before_in_block(const Visit& visit, uint32_t thread) const {
    return visit.time < block_horizon_ || visit.thread == thread ||
           (!lane_horizons_.empty() && in_same_warp(visit.thread, thread) &&
            visit.time < lane_horizons_[thread][visit.thread % kWarpSize]);
  }

  static bool in_same_warp(uint32_t a, uint32_t b) { return a / kWarpSize == b / kWarpSize; }

 private:
  struct Period {
    Time start;
    Time end;
  };

  bool is_published(const Visit& visit) const;

  const uint32_t threads_;
  Time now_ = 1;
  Time block_start_ = 1;
  Time block_horizon_ = 1;
  // What each lane of a thread's warp did before this time is ordered before the thread.
  std::vector<std::array<Time, kWarpSize>> lane_horizons_;

  std::vector<Period> published_;  // In order; at most one for each block.
  Time last_fence_ = 0;
  bool has_read_strongly_ = false;
  bool has_acquired_ = false;
};

}  // namespace sim
