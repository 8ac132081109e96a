// Keeps the time that a flush takes short, since nothing can interrupt one.
#pragma once

#include <span>

#include "engine/graph/node.h"

namespace ext::engine {

// A window of fewer nodes is never cut, for its temporaries may be too large to exist.
constexpr size_t kFewestNodesToCut = 64;

// Roughly how many additions the kernel's body takes as long as.
double additions_of(const Kernel& kernel);

// How many of the first nodes, which take so many additions, should run now. None if they make only
// a few passes over the live tensors, as an optimizer's step does. Otherwise at least half, up to
// where the fewest bytes need memory that they might not have needed later.
size_t nodes_to_start(std::span<const Node> nodes, double additions);

}  // namespace ext::engine
