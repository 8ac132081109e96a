// Finds the kernels that can take their rows together, in one launch.
#pragma once

#include "engine/graph/planned_launch.h"

namespace ext::engine {

// Takes fused nodes in their order.
std::vector<Launch> divide_into_launches(std::vector<Node> nodes, size_t slots);

}  // namespace ext::engine
