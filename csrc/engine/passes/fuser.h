// Joins the nodes of one group into a single node.
#pragma once

#include "engine/graph/node.h"

namespace ext::engine {

// One bit for each of a node's stores, in the order of Node::footprints.
using StoreMask = uint64_t;
constexpr StoreMask kAllStores = ~StoreMask{0};

// It points into the nodes until `finish`.
class Fuser {
 public:
  // Nodes come in recorded order. Stores outside the mask only pass their value to later loads.
  void add(const Node& node, StoreMask needed_stores = kAllStores);
  // A map over the results of the reduction that was added.
  void add_epilogue(const Node& map);
  Node finish();

 private:
  // The latest value of an array that a program has read or written.
  struct Binding {
    const BufferRef* buffer;
    const Access* access;
    ValueId value;
    bool must_store;
  };

  // The body or the finish.
  struct Part {
    Program program;
    c10::SmallVector<Binding, 16> bindings;

    Binding* find(const BufferRef& buffer, const Access& access);
  };

  using Renamed = c10::SmallVector<ValueId, 32>;

  // Uses up a bit of the mask for each store.
  Renamed append(Part& part, const Node& node, const Program& source, StoreMask& needed_stores);
  Program close(Part& part);
  uint16_t add_access(Program& program, const BufferRef& buffer, Access access);

  Node fused_;
  Part body_;
  Part finish_;
  decltype(Folding::folds) folds_;
};

}  // namespace ext::engine
