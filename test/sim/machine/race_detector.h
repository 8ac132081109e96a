// Finds accesses to one byte of shared memory, by two threads, that no barrier puts in order.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "machine/lanes.h"

namespace sim {

enum class Access { Load, Store, Atomic };

class RaceDetector {
 public:
  struct Conflict {
    Access access;
    uint32_t thread;
  };

  RaceDetector(uint64_t shared_bytes, uint32_t threads);

  // Notes an access, and gives an earlier one that it races with.
  std::optional<Conflict> record(Access access, uint32_t thread, uint64_t offset, uint64_t bytes);

  void synchronize_block();
  void synchronize_lanes(uint32_t first_thread, Mask lanes);

 private:
  // Time advances at each synchronization, and goes on from one block to the next.
  using Time = uint64_t;

  struct Visit {
    Time time : 48 = 0;
    uint32_t thread : 16 = 0;
  };

  // Any number of threads may load, or update atomically, at once. Two of them are remembered:
  // the latest, and one that is not ordered before it.
  using Visits = std::array<Visit, 2>;

  struct History {
    Visit store;
    Visits loads;
    Visits atomics;
  };

  bool is_ordered_before(const Visit& visit, uint32_t thread) const;
  std::optional<Conflict> conflict(const History& history, Access access, uint32_t thread) const;
  void remember(Visits& visits, uint32_t thread) const;

  std::vector<History> histories_;
  // What each lane of a thread's warp did before this time is ordered before the thread.
  std::vector<std::array<Time, kWarpSize>> lane_horizons_;
  Time block_horizon_ = 1;
  Time now_ = 1;
};

}  // namespace sim
