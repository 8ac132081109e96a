// The kinds of long operation in a launch, which is what a compiler's time goes by.
#pragma once

#include <bitset>

#include "engine/graph/node.h"

namespace ext::engine {

class DistinctOps {
 public:
  DistinctOps() = default;
  explicit DistinctOps(const Node& node);

  void include(const DistinctOps& other) { kinds_ |= other.kinds_; }
  // `besides`: the cost of other code in the launch.
  bool fit_one_launch(int besides = 0) const;

 private:
  std::bitset<256> kinds_;  // each Op in up to 32 bits, and in more
};

bool ops_fit_one_launch(const Node& a, const Node& b);

}  // namespace ext::engine
