// Cuts a window into the parts that are planned apart.
#pragma once

#include <vector>

#include "engine/graph/node.h"

namespace ext::engine {

// A segment begins at each node that takes whole arrays. Little fuses across one anyway; and so
// equal layers share a plan, and a size that changes spoils only the plans that have it.
size_t length_of_first_segment(std::span<const Node> nodes);
size_t start_of_last_segment(std::span<const Node> nodes);

// A segment's plan takes whatever a later one reads for needed. This first drops the nodes whose
// results have died unread.
void drop_unread(std::vector<Node>& nodes);

// Erases the nodes that have been left with no elements. It needs no memory.
void erase_spent(std::vector<Node>& nodes);

}  // namespace ext::engine
