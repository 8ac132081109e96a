// Turns the addresses of a memory instruction into storage, checking and counting them.
#pragma once

#include <array>
#include <cstdint>

#include "machine/kernel.h"
#include "machine/ordering.h"

namespace sim {

using Locations = std::array<uint8_t*, kWarpSize>;

// Each active lane accesses `bytes`, a power of two, at slots[0] + immediate.
Locations locate(Warp& warp, const Instruction& instruction, Mask active, Access access,
                 uint64_t bytes);

}  // namespace sim
