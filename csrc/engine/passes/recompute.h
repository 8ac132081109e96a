// Computes a temporary where it is read, if it is read through a slice, a transpose or a broadcast.
#pragma once

#include <vector>

#include "engine/graph/node.h"

namespace ext::engine {

// Takes fused nodes in their order. The maps that were taken into their readers stay, but nothing
// reads them any more. Returns whether there are any.
bool recompute_temporaries(std::vector<Node>& nodes, size_t slots);

}  // namespace ext::engine
