// Lets an operator whose input overlaps its output read all of the input first.
#pragma once

#include <vector>

#include "engine/graph/node.h"

namespace ext::engine {

// Redirects such loads to new buffers, and returns the copies that fill them. A copy's last buffer
// is the new one.
std::vector<Node> stage_racing_loads(Node& node, MemoryPool& pool);

}  // namespace ext::engine
