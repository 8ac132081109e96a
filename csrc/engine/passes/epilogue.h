// Moves elementwise work on a reduction's results into the reduction.
#pragma once

#include <vector>

#include "engine/graph/node.h"

namespace ext::engine {

// Takes fused nodes in their order. Returns whether any changed.
bool absorb_epilogues(std::vector<Node>& nodes);

}  // namespace ext::engine
