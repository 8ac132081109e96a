// The EXT_SIM_* environment variables.
#pragma once

#include <cstdint>
#include <string>

#include "status.h"

namespace sim {

struct PlannedFailure {
  std::string entry_point;
  uint64_t calls_left;  // The call that takes this to zero fails.
  Status status;
};

struct Settings {
  bool is_dry;
  bool finds_races;  // In global memory.
  int devices;
  uint64_t memory_bytes;
  int driver_version;
  int capability;
  PlannedFailure failure;  // Of no entry point, if none is asked for.

  // The newest PTX version that this driver reads, as 92 for 9.2.
  int ptx_version() const;
};

// Throws if a variable is malformed.
Settings read_settings();

}  // namespace sim
