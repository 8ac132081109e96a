// The 32 threads of a warp: their registers, and sets of them.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "machine/limits.h"

namespace sim {

// One register of every lane. A reader ignores the bits above the width of its type.
using Lanes = std::array<uint64_t, kWarpSize>;

// A set of lanes, one bit each.
using Mask = uint32_t;
inline constexpr Mask kAllLanes = ~Mask{0};

inline Mask lane_bit(int lane) { return Mask{1} << lane; }

inline int first_lane(Mask mask) { return std::countr_zero(mask); }

// for (int lane : LanesOf{mask})
struct LanesOf {
  Mask rest;

  LanesOf begin() const { return *this; }
  LanesOf end() const { return {0}; }
  int operator*() const { return first_lane(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const LanesOf&) const = default;
};

// The same as a loop over LanesOf, but a whole warp gets one that the compiler can vectorize.
// No lane may read from an array what another lane writes to it.
[[gnu::always_inline]] inline void for_each_lane(Mask mask, auto visit) {
  if (mask == kAllLanes) {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int lane = 0; lane < kWarpSize; ++lane) {
      visit(lane);
    }
  } else {
    for (const int lane : LanesOf{mask}) {
      visit(lane);
    }
  }
}

}  // namespace sim
