// Turns a segment's nodes into launches, and remembers how for the next segment of the same
// structure.
#pragma once

#include "engine/schedule/launch.h"
#include "targets/ir/cache.h"

namespace ext::engine {

class Planner {
 public:
  // The launches stay the planner's. Clear their nodes' buffers before the next call.
  std::span<Launch> plan(std::span<Node> nodes, int device);

  void forget_plans() { plans_.clear(); }

  // How many segments of all devices were not like an earlier one.
  static int64_t plans_made();

 private:
  // All but the buffers and constants of its launches holds for any segment with its key.
  struct Plan {
    std::vector<Launch> launches;
    // For each node in turn: how many buffers it has, then where they and its constants are among
    // the segment's.
    std::vector<uint32_t> sources;
  };

  void describe(std::span<Node> nodes);
  Plan make_plan(std::span<Node> nodes) const;
  void fill_in(Plan& plan) const;

  // Of the present segment.
  Key key_;
  std::vector<Buffer*> buffers_;
  std::vector<uint64_t> constants_;

  Cache<Plan> plans_{1 << 14};  // by their nodes, of about a kilobyte each
};

}  // namespace ext::engine
