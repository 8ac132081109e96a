// What planning makes of nodes.
#pragma once

#include <vector>

#include "engine/graph/node.h"

namespace ext::engine {

// One node, or the nodes of a row sequence.
struct Launch {
  // An array that exists only for the rows in flight.
  struct Local {
    size_t slot;
    int64_t row_bytes;
  };

  std::vector<Node> nodes;
  int64_t rows = 1;
  std::vector<Local> locals;
  bool wide_indices = false;
  std::unique_ptr<Prepared> prepared;
};

}  // namespace ext::engine
