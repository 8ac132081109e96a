// Decides which recorded nodes run, which share a kernel, and in what order.
#pragma once

#include <vector>

#include "engine/node.h"

namespace ext::engine {

// Running the returned nodes in order leaves every live buffer as running `nodes` would.
std::vector<Node> plan(const std::vector<Node>& nodes);

}  // namespace ext::engine
