#include "machine/block.h"

#include <algorithm>
#include <span>
#include <utility>

#include "machine/addresses.h"
#include "text.h"

namespace sim {

Block::Block(Launch& launch)
    : launch(launch),
      threads(volume(launch.block_size)),
      shared_memory(launch.kernel.shared_bytes + launch.dynamic_shared_bytes),
      shared_segments(kFirstStaticSharedSegment),
      ordering(threads),
      shared_races(ordering, shared_memory.size()),
      global_races(ordering) {
  const Kernel& kernel = launch.kernel;
  shared_segments[kDynamicSharedSegment] = {kernel.shared_bytes, launch.dynamic_shared_bytes};
  for (const Extent& variable : kernel.shared_variables) {
    shared_segments.push_back(variable);
  }
}

void Block::run(const Dim3& block_index) {
  index = block_index;
  std::fill(shared_memory.begin(), shared_memory.end(), kPoisonByte);
  ordering.start_block();
  votes_at_next_barrier = 0;

  unfinished_ = 0;
  for (uint32_t first_thread = 0; first_thread < threads; first_thread += kWarpSize) {
    if (unfinished_ == warps_.size()) {
      warps_.emplace_back(*this);
    }
    Warp& warp = warps_[unfinished_];
    warp.start(first_thread);
    warp.run();
    unfinished_ += warp.at_barrier() != 0;
  }

  const std::span<Warp> warps(warps_.data(), unfinished_);
  while (std::any_of(warps.begin(), warps.end(), [](Warp& warp) { return warp.at_barrier(); })) {
    release_barrier();
    for (Warp& warp : warps) {
      warp.run();
    }
  }
}

void Block::release_barrier() {
  const std::span<Warp> warps(warps_.data(), unfinished_);
  const Warp& witness =
      *std::find_if(warps.begin(), warps.end(), [](Warp& warp) { return warp.at_barrier(); });
  const int lane = first_lane(witness.at_barrier());
  const Instruction& barrier = witness.next_instruction(lane);

  uint32_t arrived = 0;
  for (const Warp& warp : warps) {
    for (const int other : LanesOf{warp.at_barrier()}) {
      arrived += &warp.next_instruction(other) == &barrier;
    }
  }
  if (arrived != threads) {
    witness.fault(barrier, lane, Status::LaunchFailed,
                  text("divergent barrier: ", arrived, " of ", threads, " threads reach it"));
  }

  for (Warp& warp : warps) {
    warp.leave_barrier();
  }
  ordering.synchronize_block();
  votes_at_last_barrier = std::exchange(votes_at_next_barrier, 0);
}

}  // namespace sim
