#include "machine/launch.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "machine/block.h"
#include "machine/float_environment.h"

namespace sim {
namespace {

// Adds the block's traffic to `counters`.
void run_block(Block& block, uint64_t index, Counters& counters) {
  Launch& launch = block.launch;
  try {
    block.run(coordinates(index, launch.grid_size));
  } catch (const Fault& fault) {
    if (!launch.is_dry) {
      throw;
    }
    // It may have read what an earlier launch did not compute.
    launch.profile.stop = fault.what();
  }
  ++launch.profile.counters.blocks;
  counters.add_traffic(std::exchange(block.counters, {}));
}

// The first and the last block are often unlike the rest, so they stand only for themselves.
// Multiples of the golden ratio spread the others, and fall in with no period of the grid.
void run_sample(Block& block, uint64_t blocks) {
  Profile& profile = block.launch.profile;
  run_block(block, 0, profile.counters);
  run_block(block, blocks - 1, profile.counters);
  const auto between = static_cast<double>(blocks - 2);
  const int samples = profile.steps > kMostDrySteps / 100 ? 1 : kMostDryBlocks - 2;
  Counters sampled;
  for (int sample = 1; sample <= samples; ++sample) {
    const double place = std::fmod(sample * std::numbers::phi, 1.0);
    run_block(block, 1 + static_cast<uint64_t>(place * between), sampled);
  }
  profile.counters.add_traffic(sampled, between / samples);
}

}  // namespace

void execute(Launch& launch) {
  const DefaultFloatEnvironment environment;
  Block block(launch);
  if (launch.is_sampled()) {
    run_sample(block, volume(launch.grid_size));
    return;
  }
  // CUDA promises no order of blocks. Going backwards exposes kernels that count on the usual one.
  for (uint64_t remaining = volume(launch.grid_size); remaining > 0; --remaining) {
    run_block(block, remaining - 1, launch.profile.counters);
  }
}

}  // namespace sim
