// Runs the blocks of a launch, one after another: their warps, barriers and shared memory.
#pragma once

#include <cstdint>
#include <vector>

#include "machine/global_races.h"
#include "machine/launch.h"
#include "machine/shared_races.h"
#include "machine/warp.h"

namespace sim {

class Block {
 public:
  explicit Block(Launch& launch);

  void run(const Dim3& block_index);

  Launch& launch;
  const uint32_t threads;
  Dim3 index = {};
  std::vector<uint8_t> shared_memory;
  std::vector<Extent> shared_segments;  // Each one's part of `shared_memory`.
  Ordering ordering;
  SharedRaces shared_races;
  GlobalRaces global_races;
  Counters counters;
  // Where the lanes of a dry launch write what is not to be kept.
  std::array<std::array<uint8_t, kMaxAccessBytes>, kWarpSize> discarded = {};
  uint32_t votes_at_next_barrier = 0;
  uint32_t votes_at_last_barrier = 0;

 private:
  void release_barrier();

  // The first `unfinished_` warps are at a barrier. One that finishes passes its registers on.
  std::vector<Warp> warps_;
  size_t unfinished_ = 0;
};

}  // namespace sim
