// Keeps the time that a flush takes short, since nothing can interrupt one.
#pragma once

#include <span>

#include "engine/graph/node.h"

namespace ext::engine {

// With fewer before this kernel, the window is left whole: they may be one formula.
size_t fewest_nodes_to_cut(const Kernel& kernel);

// Roughly how many additions it takes as long as. Only for the kinds without arrays.
double additions_of(const Kernel& kernel);

// How many of the first nodes, which take so many additions, should run now. None if they make only
// a few passes over the live tensors, as an optimizer's step does. Otherwise at least half, up to
// where the fewest bytes need memory that they might not have needed later.
size_t nodes_to_start(std::span<const Node> nodes, double additions);

// How many of a full window's nodes should run, so that a loop's next window begins alike.
size_t nodes_before_a_seam(std::span<const Node> nodes);

}  // namespace ext::engine
