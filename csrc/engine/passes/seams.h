// Where to cut a long run of nodes. The choice goes by what surrounds a place and not by how far
// the run has come, so that a loop is cut at the same step each time, and its kernels repeat.
#pragma once

#include <span>
#include <vector>

#include "engine/graph/node.h"

namespace ext::engine {

class Seams {
 public:
  // In recorded order.
  explicit Seams(std::span<const Node* const> nodes);

  // Of the places before the nodes from `first` to `last`, the one that the fewest bytes cross.
  size_t best(size_t first, size_t last) const;

 private:
  struct Seam {
    int64_t crossing_bytes = 0;
    uint64_t surroundings = 0;  // a hash, which breaks ties alike in each round of a loop

    auto operator<=>(const Seam&) const = default;
  };

  std::vector<Seam> seams_;
};

}  // namespace ext::engine
