#include "machine/launch.h"

#include "machine/block.h"
#include "machine/float_environment.h"

namespace sim {

void execute(Launch& launch) {
  const DefaultFloatEnvironment environment;
  Block block(launch);
  ++launch.counters.launches;
  // CUDA promises no order of blocks. Going backwards exposes kernels that count on the usual one.
  for (uint64_t remaining = volume(launch.grid_size); remaining > 0; --remaining) {
    ++launch.counters.blocks;
    block.run(coordinates(remaining - 1, launch.grid_size));
  }
}

}  // namespace sim
