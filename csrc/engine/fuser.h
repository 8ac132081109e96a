// Joins the nodes of one group into a single node.
#pragma once

#include "engine/node.h"

namespace ext::engine {

// One bit for each of a node's stores, in the order of Node::footprints.
using StoreMask = uint64_t;

class Fuser {
 public:
  // Nodes come in recorded order. Stores outside the mask only pass their value to later loads.
  void add(const Node& node, StoreMask needed_stores);
  Node finish();

 private:
  // The latest value of an array that the kernel has read or written.
  struct Binding {
    const BufferRef* buffer;
    const Access* access;
    ValueId value;
    bool must_store;
  };

  ValueId load(const BufferRef& buffer, const Access& access);
  void store(const BufferRef& buffer, const Access& access, ValueId value, bool needed);
  void add_reduction(const Node& node, Reduction reduction, StoreMask needed_stores);
  uint16_t add_access(Program& program, const BufferRef& buffer, Access access);
  Binding* find(const BufferRef& buffer, const Access& access);

  Node fused_;
  c10::SmallVector<Binding, 16> bindings_;
};

}  // namespace ext::engine
