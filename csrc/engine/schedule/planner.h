// Turns a segment's nodes into launches, and remembers how for the next segment of the same
// structure.
#pragma once

#include <optional>
#include <unordered_map>

#include "engine/schedule/launch.h"
#include "targets/ir/cache.h"

namespace ext::engine {

class Planner {
 public:
  // Of the segment that the first `length` nodes make. The launches stay the planner's. Clear their
  // nodes' buffers before the next call.
  //
  // If the target has kernels to compile, it hears of those of the later nodes too, and can compile
  // them all at once. With `may_put_off` there are no launches then, so that more nodes can gather.
  std::optional<std::span<Launch>> plan(std::span<Node> nodes, size_t length, int device,
                                        bool may_put_off);
  bool has_put_off() const { return awaits_compiler_; }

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

  // How many nodes of the segments that have still to run before this one refer to a buffer.
  using References = std::unordered_map<const Buffer*, size_t>;

  // Adds the segment's references to the earlier ones, unless those are null.
  Plan& plan_for(std::span<Node> segment, int device, References* earlier = nullptr);
  void describe(std::span<Node> nodes, References* earlier);
  Plan make_plan(std::span<Node> nodes) const;
  void fill_in(Plan& plan) const;

  // Of the present segment.
  Key key_;
  std::vector<Buffer*> buffers_;
  std::vector<uint64_t> constants_;

  bool awaits_compiler_ = false;
  Cache<Plan> plans_{1 << 14};  // by their nodes, of about a kilobyte each
};

}  // namespace ext::engine
