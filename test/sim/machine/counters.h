// Totals over the kernels that have run.
#pragma once

#include <cstdint>

namespace sim {

struct Traffic {
  uint64_t requests = 0;  // Warp-level instructions.
  uint64_t sectors = 0;   // The distinct sectors of each request.
  uint64_t bytes = 0;     // What the active lanes asked for.
};

struct Counters {
  uint64_t launches = 0;
  uint64_t blocks = 0;
  Traffic global_loads;
  Traffic global_stores;
};

}  // namespace sim
