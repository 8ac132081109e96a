// Libraries multiply by quantized weights as `x @ weights.to(x.dtype)`.
#pragma once

#include <span>

#include "engine/graph/node.h"

namespace ext::engine {

// If a pending node casts Int8 to the right factor of this product, the product reads the Int8.
void read_narrow_weights(Node& node, std::span<const Node> pending);

}  // namespace ext::engine
