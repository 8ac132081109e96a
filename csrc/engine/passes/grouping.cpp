// The window is walked from its last node to its first, so that all of a node's consumers are
// placed before it is.
//
// Nodes form groups, and each group has a depth. A dependency whose two sides align element for
// element may stay inside a group; any other must lead from a deeper group to a shallower one.
// So groups of equal depth are independent, and merging them can never make a cycle.
//
// A group ends where its kernel is full, which in a loop is at another step each time. For a target
// that would have to compile all of those, a first walk knows no such limit. The groups that are
// too long are then cut into pieces at their seams, and a second walk keeps to those.
#include "engine/passes/grouping.h"

#include <c10/util/ArrayRef.h>

#include <algorithm>
#include <queue>

#include "engine/passes/distinct_ops.h"
#include "engine/passes/fuser.h"
#include "engine/passes/seams.h"

namespace ext::engine {
namespace {

// So many of an array's next readers are asked to share a pass over it.
constexpr size_t kSiblingsToAsk = 4;
// Beyond so many, a buffer's uses are summed up in one, or planning would take quadratic time.
constexpr size_t kMaxUses = 96;

constexpr int kNoPiece = -1;

using Ids = c10::SmallVector<int, 4>;

// The room that a node's running results take, where kMaxFolds is all there is. So maps can join
// any kind, but only reductions can join one another.
int weight_of(const Node& node) {
  if (node.reduction() == nullptr) {
    return node.is_map() ? 0 : Folding::kMaxFolds;
  }
  int weight = 0;
  for (const Fold& fold : node.reduction()->folds) {
    weight += node.kernel.body.code[fold.value].dtype == DType::Complex128
                  ? target().limits().weight_of_complex128_fold
              : fold.indexed ? target().limits().weight_of_indexed_fold
                             : 1;
  }
  return weight;
}

// What a kernel would cost, and the iteration that its nodes must agree on.
struct Budget {
  CommonShape shape;
  size_t instructions = 0;
  int weight = 0;
  const Layout* kept = nullptr;  // of its reductions
  CommonShape result_shape;
  // Whether it may share a pass with work that it does not depend on. That would make temporaries
  // exist together that eager order makes one after the other.
  bool welcomes_siblings = true;
  // Temporaries that other kernels write for this one, after its earliest node. Eager order would
  // have dropped one before making the next; the kernel needs them all at once.
  int64_t awaited_bytes = 0;
  c10::SmallVector<Footprint, 4> streams;
  DistinctOps ops;
  int piece = kNoPiece;

  static Budget of(const Node& node) {
    Budget budget{node.shape(), node.kernel.body.code.size(), weight_of(node)};
    budget.ops = DistinctOps(node);
    if (const Reduction* reduction = node.reduction()) {
      budget.kept = &node.kept;
      budget.result_shape = shape_of(reduction->finish);
    }
    budget.welcomes_siblings = !node.is_transfer && (node.is_map() || budget.kept != nullptr);
    return budget;
  }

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
  bool absorb(const Budget& other, size_t most_instructions) {
    instructions += other.instructions;
    weight += other.weight;
    welcomes_siblings &= other.welcomes_siblings;
    kept = kept != nullptr ? kept : other.kept;
    if (other.kept != nullptr && *other.kept != *kept) {
      return false;
    }
    piece = piece != kNoPiece ? piece : other.piece;
    if (other.piece != kNoPiece && other.piece != piece) {
      return false;
    }
    ops.include(other.ops);
    awaited_bytes += other.awaited_bytes;
    std::ranges::for_each(other.streams, [&](const Footprint& stream) { add_stream(stream); });
    return shape.include(other.shape) && result_shape.include(other.result_shape) &&
           weight <= Folding::kMaxFolds && instructions <= most_instructions &&
           ops.fit_one_launch();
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
  bool is_overwritten = false;  // so nobody reads its present contents after the flush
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
    bytes += store.is_store && store.buffer->planning.is_temporary ? store.end - store.begin : 0;
  }
  return bytes;
}

class Grouping {
 public:
  // `pieces`: for each node, or empty.
  Grouping(std::span<const Node> nodes, size_t slots, size_t most_instructions,
           std::span<const int> pieces = {})
      : nodes_(nodes),
        most_instructions_(most_instructions),
        pieces_(pieces),
        groups_of_pieces_(pieces.size(), kDropped),
        placements_(nodes.size()),
        futures_(slots) {
    groups_.reserve(nodes.size());
    for (size_t i = nodes.size(); i-- > 0;) {
      place(nodes[i], placements_[i]);
    }
  }

  // For each node of a group with more instructions than that, the first node of its piece. Empty
  // if there is no such group.
  std::vector<int> cut_into_pieces(size_t limit) {
    std::vector<int> pieces;
    const auto members = members_of_groups();
    for (size_t group = 0; group < groups_.size(); ++group) {
      if (members[group].size() < 2 || groups_[group].budget.instructions <= limit) {
        continue;
      }
      pieces.resize(nodes_.size(), kNoPiece);
      std::vector<const Node*> run;
      for (const int member : members[group]) {
        run.push_back(&nodes_[member]);
      }
      const Seams seams(run);
      for (size_t first = 0; first < run.size();) {
        size_t end = first + 1;
        for (size_t size = run[first]->kernel.body.code.size();
             end < run.size() && (size += run[end]->kernel.body.code.size()) <= limit;) {
          ++end;
        }
        end = end < run.size() ? seams.best((first + end + 1) / 2, end) : end;
        for (const int piece = members[group][first]; first < end; ++first) {
          pieces[members[group][first]] = piece;
        }
      }
    }
    return pieces;
  }

  std::vector<Node> fused_nodes() {
    const auto members = members_of_groups();
    std::vector<Node> fused;
    for (const int group : execution_order()) {
      if (members[group].empty()) {
        continue;
      }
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

  std::vector<c10::SmallVector<int, 12>> members_of_groups() {
    std::vector<c10::SmallVector<int, 12>> members(groups_.size());
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (placements_[i].group != kDropped) {
        members[root(placements_[i].group)].push_back(i);
      }
    }
    return members;
  }

  int piece_of(const Node& node) const {
    return pieces_.empty() ? kNoPiece : pieces_[&node - nodes_.data()];
  }

  void place(const Node& node, Placement& placement) {
    const Footprints footprints = node.footprints();
    if (!node.may_raise() && std::ranges::none_of(footprints, [&](const Footprint& footprint) {
          return footprint.is_store && must_reach_memory(footprint, {});
        })) {
      return;
    }
    auto dependents = dependents_of(footprints);
    const int piece = piece_of(node);
    if (piece != kNoPiece && groups_of_pieces_[piece] != kDropped) {
      dependents.push_back({root(groups_of_pieces_[piece]), /*aligned=*/true});
    }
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
    join_siblings(node, footprints, partners, depth, budget, placement);
    placement.group = merge(partners, depth, std::move(budget));
    if (piece != kNoPiece) {
      groups_of_pieces_[piece] = placement.group;
    }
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

  // Adds partners that read what the node reads, so that one pass gives several results.
  void join_siblings(const Node& node, const Footprints& footprints, Ids& partners, int& depth,
                     Budget& budget, Placement& placement) {
    for (const Footprint& load : footprints) {
      if (load.is_store || !budget.welcomes_siblings) {
        continue;
      }
      const c10::ArrayRef<Use> readers = future_of(load.buffer).loads;
      for (const Use& reader :
           readers.slice(readers.size() - std::min(readers.size(), kSiblingsToAsk))) {
        const int sibling = root(reader.group);
        // A node without partners can go as deep as it likes.
        const bool is_level =
            partners.empty() ? groups_[sibling].depth >= depth : groups_[sibling].depth == depth;
        if (!is_level || !load.aligns_with(reader.footprint) ||
            !load.access->layout.is_injective() || std::ranges::count(partners, sibling) > 0) {
          continue;
        }
        partners.push_back(sibling);
        Budget joint;
        Placement joint_placement;
        if (fits(node, footprints, partners, joint, joint_placement) && joint.welcomes_siblings) {
          depth = groups_[sibling].depth;
          budget = std::move(joint);
          placement = joint_placement;
        } else {
          partners.pop_back();
        }
      }
    }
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
    return !(store.buffer->planning.is_temporary || future.is_overwritten) ||
           std::ranges::any_of(future.loads, [&](const Use& load) {
             return store.overlaps(load.footprint) &&
                    std::ranges::count(partners, root(load.group)) == 0;
           });
  }

  // Works out the kernel that the node would make with its partners. A node alone always fits.
  bool fits(const Node& node, const Footprints& footprints, const Ids& partners, Budget& budget,
            Placement& placement) {
    budget = Budget::of(node);
    budget.piece = piece_of(node);
    for (const int partner : partners) {
      if (!budget.absorb(groups_[partner].budget, most_instructions_)) {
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
          budget.welcomes_siblings &=
              !(store.is_elementwise && store.buffer->planning.is_temporary);
        }
        bit <<= 1;
      }
    }
    for (const Footprint& load : footprints) {
      if (!load.is_store) {
        budget.add_stream(load);
      }
    }
    return partners.empty() || (budget.streams.size() <= target().limits().streams &&
                                !budget.awaits_more_than_one_array());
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
        future.is_overwritten |= store.overwrites(0, store.buffer->bytes());
        sum_up(future.stores);
      }
    }
    for (const Footprint& load : footprints) {
      if (!load.is_store) {
        future_of(load.buffer).loads.push_back({load, group});
        sum_up(future_of(load.buffer).loads);
      }
    }
  }

  // Replaces the older half of too many uses with one that covers them, by a group without nodes
  // that comes before theirs. It aligns with nothing, so whatever depends on it is deeper than they
  // are.
  void sum_up(c10::SmallVectorImpl<Use>& uses) {
    if (uses.size() < kMaxUses) {
      return;
    }
    const auto older = std::span(uses).first(kMaxUses / 2);
    Use all{older[0].footprint, static_cast<int>(groups_.size())};
    all.footprint.is_elementwise = false;
    Group gate{all.group, 0, {}, {}};
    for (const Use& use : older) {
      all.footprint.begin = std::min(all.footprint.begin, use.footprint.begin);
      all.footprint.end = std::max(all.footprint.end, use.footprint.end);
      gate.depth = std::max(gate.depth, groups_[root(use.group)].depth);
      gate.successors.push_back(use.group);
    }
    groups_.push_back(std::move(gate));
    *uses.erase(uses.begin(), uses.begin() + older.size() - 1) = all;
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

  Future& future_of(const Buffer* buffer) { return futures_[buffer->planning.slot]; }

  std::span<const Node> nodes_;
  size_t most_instructions_;
  std::span<const int> pieces_;
  std::vector<int> groups_of_pieces_;  // where the latest node of each was placed
  std::vector<Placement> placements_;
  std::vector<Group> groups_;
  std::vector<Future> futures_;
};

}  // namespace

std::vector<Node> fuse_aligned(std::span<const Node> nodes, size_t slots) {
  const Limits& limits = target().limits();
  if (!limits.compiles_kernels) {
    return Grouping(nodes, slots, limits.instructions).fused_nodes();
  }
  Grouping unbounded(nodes, slots, SIZE_MAX);
  const std::vector<int> pieces = unbounded.cut_into_pieces(limits.instructions);
  return pieces.empty() ? unbounded.fused_nodes()
                        : Grouping(nodes, slots, limits.instructions, pieces).fused_nodes();
}

}  // namespace ext::engine
