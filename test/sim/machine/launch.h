// Runs a grid.
#pragma once

#include <cstdint>
#include <vector>

#include "machine/counters.h"
#include "machine/global_memory.h"
#include "machine/kernel.h"

namespace sim {

struct Launch {
  const Kernel& kernel;
  int device;
  Dim3 grid_size;
  Dim3 block_size;
  uint64_t dynamic_shared_bytes;
  std::vector<uint8_t> parameters;
  GlobalMemory& memory;
  Counters& counters;
};

// Throws a Fault at the kernel's first error.
void execute(Launch& launch);

}  // namespace sim
