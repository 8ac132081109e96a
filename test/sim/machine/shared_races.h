// Finds accesses to one byte of shared memory, by two threads, that no barrier puts in order.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "machine/ordering.h"

namespace sim {

class SharedRaces {
 public:
  struct Conflict {
    Access access;
    uint32_t thread;
  };

  SharedRaces(const Ordering& ordering, uint64_t shared_bytes)
      : ordering_(ordering), histories_(shared_bytes) {}

  // Notes an access, and gives an earlier one that it races with.
  std::optional<Conflict> record(Access access, uint32_t thread, uint64_t offset, uint64_t bytes);

 private:
  struct History {
    Visit store;
    Visits loads;
    Visits atomics;
  };

  std::optional<Conflict> conflict(const History& history, Access access, uint32_t thread) const;
  void remember(Visits& visits, uint32_t thread) const;

  const Ordering& ordering_;
  std::vector<History> histories_;
};

}  // namespace sim
