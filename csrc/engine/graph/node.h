// A piece of recorded work: one operator, or several that the planner has fused.
#pragma once

#include "engine/memory/buffer.h"
#include "targets/ir/kernel.h"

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

// An operator's call, numbered within its window.
struct Origin {
  const char* name;
  int call;
};

// The body iterates in the memory order of the operator's output (of its input, for a reduction),
// so that a producer and its consumer describe the same elements by the same layout.
struct Node {
  Kernel kernel;
  c10::SmallVector<BufferRef, 3> buffers;  // by Access::buffer, each once
  Layout kept;  // has stride 0 along exactly the dimensions that a reduction or scatter combines
  bool is_transfer = false;  // only serves a copy to or from CPU, so is not counted as a launch

  c10::SmallVector<Origin, 1> origins;

  bool is_map() const { return kernel.as<Map>() != nullptr; }
  const Reduction* reduction() const { return kernel.as<Reduction>(); }
  // The kinds from Sort on.
  bool takes_whole_arrays() const { return !kernel.arrays.empty(); }
  int add_buffer(BufferRef buffer);
  // In the order of the code, the body's first. They point into this node.
  Footprints footprints() const;
  CommonShape shape() const;
  bool may_raise() const;
};

// Calls `visit` with the Access::buffer of each write.
template <class Visit>
void for_each_written(const Kernel& kernel, Visit visit) {
  const auto visit_stores = [&](const Program& program) {
    for (size_t id = program.code.size(); id > 0 && program.code[id - 1].op == Op::Store; --id) {
      visit(program.accesses[program.code[id - 1].slot].buffer);
    }
  };
  visit_stores(kernel.body);
  if (const Folding* folding = kernel.folding()) {
    visit_stores(folding->finish);
  }
  if (const auto* scatter = kernel.as<Scatter>()) {
    visit(kernel.body.accesses[scatter->slot].buffer);
  }
  for (const Array& array : kernel.arrays) {
    if (array.is_written) {
      visit(array.access.buffer);
    }
  }
}

bool needs_wide_indices(const Kernel& kernel);
CommonShape shape_of(const Program& program);
bool same_elements(const Access& a, const Access& b);

}  // namespace ext::engine
