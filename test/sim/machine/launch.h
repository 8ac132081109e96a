// Runs a grid.
#pragma once

#include <cstdint>
#include <vector>

#include "machine/counters.h"
#include "machine/global_memory.h"
#include "machine/kernel.h"

namespace sim {

// A dry launch of up to this many blocks still runs, so that a program's small decisions hold.
inline constexpr uint64_t kMostDryBlocks = 8;
// A dry block is stopped once a thread has taken this many backward branches.
inline constexpr uint64_t kMostDrySteps = 100'000;

struct Launch {
  const Kernel& kernel;
  int device;
  Dim3 grid_size;
  Dim3 block_size;
  uint64_t dynamic_shared_bytes;
  std::vector<uint8_t> parameters;
  GlobalMemory& memory;
  bool is_dry;
  bool finds_races;  // In global memory.
  Profile profile = {};

  // Only some of its blocks run, and they change nothing in global memory.
  bool is_sampled() const { return is_dry && volume(grid_size) > kMostDryBlocks; }
};

// Fills in the profile. Throws a Fault at the kernel's first error, unless the launch is dry.
void execute(Launch& launch);

}  // namespace sim
