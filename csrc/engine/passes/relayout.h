// Turns a map into one that computes just the elements that some view of its result reads.
#pragma once

#include "engine/graph/node.h"

namespace ext::engine {

// `written` is the map's only store. The result iterates as `read` does, and stores through it.
// There is none if the view reaches other elements, or if the map's inputs have no strides for it.
std::optional<Node> seen_through(const Node& map, const Access& written, const Access& read);

}  // namespace ext::engine
