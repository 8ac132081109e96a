// Decides which nodes can be one kernel because they touch the same elements at each position.
#pragma once

#include <vector>

#include "engine/graph/node.h"

namespace ext::engine {

// Returns fused nodes in the order to run them, without the work that nothing reads.
// `slots` is above every Buffer::Planning::slot.
std::vector<Node> fuse_aligned(std::span<const Node> nodes, size_t slots);

}  // namespace ext::engine
