// A piece of recorded work: one operator, or several that the planner has fused.
#pragma once

#include "engine/buffer.h"
#include "targets/kernel.h"

namespace ext::engine {

// The bytes that one access touches.
struct Footprint {
  Buffer* buffer;
  const Access* access;
  int64_t begin;
  int64_t end;
  bool is_store;
  // Whether each position of the iteration has its own element. Not so for a reduction's results.
  bool is_elementwise;
  bool is_scatter = false;

  bool overlaps(const Footprint& other) const { return begin < other.end && other.begin < end; }
  // Whether every position touches the same element in both, so that one kernel can do both.
  bool aligns_with(const Footprint& other) const;
  // Whether this store overwrites every byte from `from` up to `to`.
  bool overwrites(int64_t from, int64_t to) const;
};

using Footprints = c10::SmallVector<Footprint, 4>;

// The body iterates in the memory order of the operator's output (of its input, for a reduction),
// so that a producer and its consumer describe the same elements by the same layout.
struct Node {
  Kernel kernel;
  c10::SmallVector<BufferRef, 3> buffers;  // by Access::buffer, each once
  Layout kept;  // has stride 0 along exactly the dimensions that a reduction or scatter combines
  bool is_transfer = false;  // only serves a copy to or from CPU, so is not counted as a launch

  int add_buffer(BufferRef buffer);
  // In the order of the code, the body's first. They point into this node.
  Footprints footprints() const;
  CommonShape shape() const;
  bool may_raise() const;
};

bool same_elements(const Access& a, const Access& b);

}  // namespace ext::engine
