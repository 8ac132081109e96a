// Finds kernels that can take their rows together, such as the three of a softmax.
#pragma once

#include <span>

#include "engine/node.h"

namespace ext::engine {

// How many of the first planned nodes make a RowSequence, or else 1. Such a sequence starts with a
// reduction of rows.
size_t count_row_sequence(std::span<const Node> nodes);

}  // namespace ext::engine
