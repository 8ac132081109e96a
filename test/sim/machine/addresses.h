// How addresses in each state space are laid out.
#pragma once

#include <cstdint>

#include "machine/kernel.h"

namespace sim {

// Shared, local and parameter addresses have 32 bits. Each of these spaces has a window of that
// size among the generic addresses; every other generic address is a global one.
inline constexpr uint64_t kWindowBytes = uint64_t{1} << 32;

constexpr uint64_t window_start(Space space) {
  const bool has_window =
      space == Space::Shared || space == Space::Local || space == Space::Parameter;
  return has_window ? (uint64_t{0x7f} << 56) + static_cast<uint64_t>(space) * kWindowBytes : 0;
}

inline Space space_of(uint64_t generic_address) {
  for (const Space space : {Space::Shared, Space::Local, Space::Parameter}) {
    if (generic_address - window_start(space) < kWindowBytes) {
      return space;
    }
  }
  return Space::Global;
}

// Shared variables start far apart, so that overrunning one does not reach the next. Segment 0 is
// empty, segment 1 is the dynamic shared memory, and the kernel's variables follow.
inline constexpr uint64_t kSharedSegmentBytes = uint64_t{1} << 20;
inline constexpr uint64_t kDynamicSharedSegment = 1;
inline constexpr uint64_t kFirstStaticSharedSegment = 2;

}  // namespace sim
