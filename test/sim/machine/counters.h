// What kernels have done.
#pragma once

#include <cstdint>
#include <string>

namespace sim {

struct Traffic {
  uint64_t requests = 0;  // Warp-level instructions.
  uint64_t sectors = 0;   // The distinct sectors of each request.
  uint64_t bytes = 0;     // What the active lanes asked for.

  void add(const Traffic& other, double weight = 1) {
    requests += static_cast<uint64_t>(static_cast<double>(other.requests) * weight);
    sectors += static_cast<uint64_t>(static_cast<double>(other.sectors) * weight);
    bytes += static_cast<uint64_t>(static_cast<double>(other.bytes) * weight);
  }
};

struct Counters {
  uint64_t launches = 0;
  uint64_t blocks = 0;
  Traffic global_loads;
  Traffic global_stores;
  Traffic global_atomics;

  void add_traffic(const Counters& other, double weight = 1) {
    global_loads.add(other.global_loads, weight);
    global_stores.add(other.global_stores, weight);
    global_atomics.add(other.global_atomics, weight);
  }
};

// Of one launch.
struct Profile {
  Counters counters;   // Its blocks are those that ran, and its traffic is scaled up to all.
  uint64_t steps = 0;  // The most backward branches that one thread took.
  std::string stop;    // Why a block of a dry launch did not run to its end.
};

}  // namespace sim
