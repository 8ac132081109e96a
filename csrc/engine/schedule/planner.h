// Turns a window's nodes into launches, and remembers how for the next window of the same
// structure.
#pragma once

#include <unordered_map>

#include "engine/schedule/launch.h"
#include "targets/support/words_hash.h"

namespace ext::engine {

class Planner {
 public:
  // The launches stay the planner's. Clear their nodes' buffers before the next call.
  std::span<Launch> plan(std::vector<Node>& nodes, int device);

  // How many windows of all devices were not like an earlier one.
  static int64_t plans_made();

 private:
  // All but the buffers and constants of its launches holds for any window with its key.
  struct Plan {
    std::vector<Launch> launches;
    // For each node in turn: how many buffers it has, then where they and its constants are among
    // the window's.
    std::vector<uint32_t> sources;
  };

  void describe(const std::vector<Node>& nodes);
  void describe(const Program& program);
  void describe(const Layout& layout);
  Plan make_plan(std::vector<Node>& nodes) const;
  void fill_in(Plan& plan) const;

  // Of the present window.
  std::vector<uint64_t> key_;
  std::vector<Buffer*> buffers_;
  std::vector<uint64_t> constants_;

  std::unordered_map<std::vector<uint64_t>, Plan, WordsHash> plans_;
  size_t cached_nodes_ = 0;
};

}  // namespace ext::engine
