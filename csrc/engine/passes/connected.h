// Splits recorded work into parts that can run in either order, and be planned apart.
#pragma once

#include <vector>

#include "engine/graph/node.h"

namespace ext::engine {

// Two nodes are connected if they touch a buffer that any node writes. Leaves those that a use of
// `buffer` is connected to, however indirectly, and returns the others. Both keep their order, and
// `nodes` keeps room for all.
std::vector<Node> take_unconnected(std::vector<Node>& nodes, const Buffer& buffer, bool is_written);

}  // namespace ext::engine
