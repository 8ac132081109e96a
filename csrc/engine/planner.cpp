// The window is walked from its last node to its first, so that all of a node's consumers are
// placed before it is.
//
// Nodes form groups, and each group has a depth. A dependency whose two sides align element for
// element may stay inside a group; any other must lead from a deeper group to a shallower one.
// So groups of equal depth are independent, and merging them can never make a cycle.
#include "engine/planner.h"

#include <algorithm>
#include <queue>

#include "engine/fuser.h"

namespace ext::engine {
namespace {

// These bound compile time and a GPU thread's registers.
constexpr size_t kMaxInstructions = 256;
constexpr size_t kMaxStreams = 16;  // distinct arrays that one kernel reads or writes

using Ids = c10::SmallVector<int, 4>;

// What a kernel would cost, and the iteration that its nodes must agree on.
struct Budget {
  CommonShape shape;
  size_t instructions = 0;
  int reductions = 0;  // scans and scatters too
  // Temporaries that other kernels write for this one, after its earliest node. Eager order would
  // have dropped one before making the next; the kernel needs them all at once.
  int64_t awaited_bytes = 0;
  c10::SmallVector<Footprint, 4> streams;

  bool awaits_more_than_one_array() const {
    return awaited_bytes > 0 && std::ranges::all_of(streams, [&](const Footprint& stream) {
             return awaited_bytes > stream.end - stream.begin;
           });
  }

  void add_stream(const Footprint& footprint) {
    if (std::ranges::none_of(streams, [&](const Footprint& known) {
          return known.buffer == footprint.buffer && known.is_store == footprint.is_store &&
                 known.aligns_with(footprint);
        })) {
      streams.push_back(footprint);
    }
  }

  // False if the two cannot be one kernel.
  bool absorb(const Budget& other) {
    instructions += other.instructions;
    reductions += other.reductions;
    awaited_bytes += other.awaited_bytes;
    std::ranges::for_each(other.streams, [&](const Footprint& stream) { add_stream(stream); });
    return shape.include(other.shape) && reductions <= 1 && instructions <= kMaxInstructions;
  }
};

struct Group {
  int parent;  // itself, unless it was merged into another
  int depth;
  Budget budget;
  Ids successors;
};

struct Use {
  Footprint footprint;
  int group;
};

// How the nodes after the present one use a buffer.
struct Future {
  Buffer* buffer;
  bool outlives_window;  // someone may read its present contents after the flush
  c10::SmallVector<Use, 2> loads;
  c10::SmallVector<Use, 1> stores;
};

struct Dependent {
  int group;
  bool aligned;
};

int64_t temporary_bytes(const Footprints& footprints) {
  int64_t bytes = 0;
  for (const Footprint& store : footprints) {
    bytes += store.is_store && store.buffer->is_dead() ? store.end - store.begin : 0;
  }
  return bytes;
}

class Planner {
 public:
  explicit Planner(const std::vector<Node>& nodes) : nodes_(nodes), placements_(nodes.size()) {
    groups_.reserve(nodes.size());
    futures_.reserve(2 * nodes.size());
    for (size_t i = nodes.size(); i-- > 0;) {
      place(nodes[i], placements_[i]);
    }
  }

  std::vector<Node> fused_nodes() {
    std::vector<c10::SmallVector<int, 12>> members(groups_.size());
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (placements_[i].group != kDropped) {
        members[root(placements_[i].group)].push_back(i);
      }
    }
    std::vector<Node> fused;
    for (const int group : execution_order()) {
      Fuser fuser;
      for (const int member : members[group]) {
        fuser.add(nodes_[member], placements_[member].needed_stores);
      }
      fused.push_back(fuser.finish());
    }
    return fused;
  }

 private:
  static constexpr int kDropped = -1;

  struct Placement {
    int group = kDropped;
    StoreMask needed_stores = 0;
  };

  void place(const Node& node, Placement& placement) {
    const Footprints footprints = node.footprints();
    if (!node.may_raise() && std::ranges::none_of(footprints, [&](const Footprint& footprint) {
          return footprint.is_store && must_reach_memory(footprint, {});
        })) {
      return;
    }
    const auto dependents = dependents_of(footprints);
    int depth = 0;
    for (const Dependent& dependent : dependents) {
      depth = std::max(depth, groups_[dependent.group].depth + (dependent.aligned ? 0 : 1));
    }
    Ids partners;
    for (const Dependent& dependent : dependents) {
      if (groups_[dependent.group].depth == depth &&
          std::ranges::count(partners, dependent.group) == 0) {
        partners.push_back(dependent.group);
      }
    }

    Budget budget;
    if (!fits(node, footprints, partners, budget, placement)) {
      partners.clear();
      ++depth;
      fits(node, footprints, partners, budget, placement);
    }
    placement.group = merge(partners, depth, std::move(budget));
    Ids successors;
    for (const Dependent& dependent : dependents) {
      if (root(dependent.group) != placement.group &&
          std::ranges::count(successors, dependent.group) == 0) {
        successors.push_back(dependent.group);
        groups_[dependent.group].budget.awaited_bytes += temporary_bytes(footprints);
      }
    }
    groups_[placement.group].successors.append(successors);
    note_uses(footprints, placement.group);
  }

  // The groups that must not run before a node with these footprints.
  c10::SmallVector<Dependent, 4> dependents_of(const Footprints& footprints) {
    c10::SmallVector<Dependent, 4> dependents;
    for (const Footprint& footprint : footprints) {
      const auto collect = [&](const auto& uses) {
        for (const Use& use : uses) {
          if (footprint.overlaps(use.footprint)) {
            dependents.push_back({root(use.group), footprint.aligns_with(use.footprint)});
          }
        }
      };
      const Future& future = future_of(footprint.buffer);
      collect(future.stores);
      if (footprint.is_store) {
        collect(future.loads);
      }
    }
    return dependents;
  }

  // Whether anything outside the partner groups reads what a store writes.
  bool must_reach_memory(const Footprint& store, const Ids& partners) {
    const Future& future = future_of(store.buffer);
    return future.outlives_window || std::ranges::any_of(future.loads, [&](const Use& load) {
             return store.overlaps(load.footprint) &&
                    std::ranges::count(partners, root(load.group)) == 0;
           });
  }

  // Works out the kernel that the node would make with its partners. A node alone always fits.
  bool fits(const Node& node, const Footprints& footprints, const Ids& partners, Budget& budget,
            Placement& placement) {
    budget = {node.shape(),
              node.kernel.body.code.size(),
              node.kernel.reduction || node.kernel.scatter ? 1 : 0,
              0,
              {}};
    for (const int partner : partners) {
      if (!budget.absorb(groups_[partner].budget)) {
        return false;
      }
    }
    placement.needed_stores = 0;
    StoreMask bit = 1;
    for (const Footprint& store : footprints) {
      if (store.is_store) {
        // The partners' loads of this value now come from a register.
        const auto forwarded = std::ranges::remove_if(budget.streams, [&](const Footprint& stream) {
          return !stream.is_store && stream.buffer == store.buffer && stream.aligns_with(store);
        });
        budget.streams.erase(forwarded.begin(), forwarded.end());
        if (must_reach_memory(store, partners)) {
          placement.needed_stores |= bit;
          budget.add_stream(store);
        }
        bit <<= 1;
      }
    }
    for (const Footprint& load : footprints) {
      if (!load.is_store) {
        budget.add_stream(load);
      }
    }
    return partners.empty() ||
           (budget.streams.size() <= kMaxStreams && !budget.awaits_more_than_one_array());
  }

  int merge(const Ids& partners, int depth, Budget budget) {
    if (partners.empty()) {
      const int group = groups_.size();
      groups_.push_back({group, depth, std::move(budget), {}});
      return group;
    }
    // Groups are numbered backwards in time. The one that ends last names the merged group.
    const int group = std::ranges::min(partners);
    for (const int partner : partners) {
      if (partner != group) {
        groups_[partner].parent = group;
        groups_[group].successors.append(groups_[partner].successors);
      }
    }
    groups_[group].budget = std::move(budget);
    return group;
  }

  // A store hides the later uses that it overwrites: what comes earlier depends on the store, and
  // so on them.
  void note_uses(const Footprints& footprints, int group) {
    for (const Footprint& store : footprints) {
      if (store.is_store) {
        Future& future = future_of(store.buffer);
        const auto hide = [&](auto& uses) {
          const auto hidden = std::ranges::remove_if(uses, [&](const Use& use) {
            return store.aligns_with(use.footprint) ||
                   store.overwrites(use.footprint.begin, use.footprint.end);
          });
          uses.erase(hidden.begin(), hidden.end());
        };
        hide(future.loads);
        hide(future.stores);
        future.stores.push_back({store, group});
        future.outlives_window &= !store.overwrites(0, store.buffer->bytes());
      }
    }
    for (const Footprint& load : footprints) {
      if (!load.is_store) {
        future_of(load.buffer).loads.push_back({load, group});
      }
    }
  }

  // As near to eager order as dependencies allow, so that temporaries live no longer than there.
  Ids execution_order() {
    std::vector<int> waits_for(groups_.size());
    for (const Group& group : groups_) {
      if (&groups_[group.parent] == &group) {
        std::ranges::for_each(group.successors,
                              [&](int successor) { ++waits_for[root(successor)]; });
      }
    }
    std::priority_queue<int, Ids> ready;
    for (int group = 0; group < std::ssize(groups_); ++group) {
      if (groups_[group].parent == group && waits_for[group] == 0) {
        ready.push(group);
      }
    }
    Ids order;
    while (!ready.empty()) {
      order.push_back(ready.top());
      ready.pop();
      for (const int successor : groups_[order.back()].successors) {
        if (--waits_for[root(successor)] == 0) {
          ready.push(root(successor));
        }
      }
    }
    return order;
  }

  int root(int group) {
    while (groups_[group].parent != group) {
      group = groups_[group].parent = groups_[groups_[group].parent].parent;
    }
    return group;
  }

  // A buffer can die on another thread at any time, so this reads its state once.
  Future& future_of(Buffer* buffer) {
    if (buffer->planner_slot >= futures_.size() ||
        futures_[buffer->planner_slot].buffer != buffer) {
      buffer->planner_slot = futures_.size();
      futures_.push_back({buffer, !buffer->is_dead(), {}, {}});
    }
    return futures_[buffer->planner_slot];
  }

  const std::vector<Node>& nodes_;
  std::vector<Placement> placements_;
  std::vector<Group> groups_;
  std::vector<Future> futures_;
};

}  // namespace

std::vector<Node> plan(const std::vector<Node>& nodes) { return Planner(nodes).fused_nodes(); }

}  // namespace ext::engine
