// Finds accesses to one byte of global memory, by two threads of a launch, that nothing orders.
// At least one of the two writes, and at least one is neither atomic nor volatile.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "machine/ordering.h"

namespace sim {

class GlobalRaces {
 public:
  struct Conflict {
    bool is_write;
    Visit visit;
  };

  explicit GlobalRaces(const Ordering& ordering) : ordering_(ordering) {}

  // A Rewrite stores the bytes that are there, so its order with another write does not matter.
  enum class Use { Read, Write, Rewrite };

  // Notes an aligned access, and gives an earlier one that it races with.
  std::optional<Conflict> record(Use use, Visit visit, uint64_t address, uint64_t bytes);

 private:
  static constexpr uint64_t kPageBytes = 4096;

  struct History {
    Visit write;
    Visits reads;
  };

  // Each history is of as many bytes as the narrowest access to the page has had.
  struct Page {
    int shift = 0;
    std::vector<History> histories;

    void refine(int new_shift);
  };

  bool races(Visit earlier, Visit visit) const;
  void remember(Visits& reads, Visit visit) const;

  const Ordering& ordering_;
  std::unordered_map<uint64_t, Page> pages_;
  uint64_t last_number_ = 0;
  Page* last_page_ = nullptr;
};

}  // namespace sim
