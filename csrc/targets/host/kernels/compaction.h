// Lists the set elements of a mask.
#pragma once

#include <cstdint>
#include <span>

namespace ext::host {

// Writes the positions of the first bytes that are not zero, and 0 if there are too few.
void find_set(std::span<const uint8_t> mask, std::span<int64_t> positions);

}  // namespace ext::host
