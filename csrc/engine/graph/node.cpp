#include "engine/graph/node.h"

#include <algorithm>

namespace ext::engine {

bool same_elements(const Access& a, const Access& b) {
  return a.dtype == b.dtype && a.offset == b.offset && a.layout == b.layout;
}

bool Footprint::aligns_with(const Footprint& other) const {
  return is_elementwise && other.is_elementwise && same_elements(*access, *other.access);
}

bool Footprint::overwrites(int64_t from, int64_t to) const {
  return !is_scatter && begin <= from && to <= end &&
         access->layout.numel() * size_of(access->dtype) == end - begin &&
         access->layout.is_injective();
}

int Node::add_buffer(BufferRef buffer) {
  const auto* found = std::ranges::find(buffers, buffer);
  if (found != buffers.end()) {
    return found - buffers.begin();
  }
  buffers.push_back(std::move(buffer));
  return buffers.size() - 1;
}

Footprints Node::footprints() const {
  Footprints all;
  const auto add = [&](const Access& access, bool is_store, bool is_elementwise) {
    const Reach reach = access.reach();
    const int size = size_of(access.dtype);
    all.push_back({buffers[access.buffer].get(), &access, (access.offset + reach.lowest) * size,
                   (access.offset + reach.highest + 1) * size, is_store, is_elementwise});
  };
  const auto collect = [&](const Program& program, bool is_body) {
    for (const Instruction& instruction : program.code) {
      const bool is_store = instruction.op == Op::Store;
      if (is_store || reads_memory(instruction.op)) {
        const Access& access = program.accesses[instruction.slot];

        // A load that repeats elements aligns with no store, whose layout would have to be equal.
        add(access, is_store,
            is_body && (is_store ? access.layout.is_injective() : instruction.op == Op::Load));
      }
    }
  };
  collect(kernel.body, true);
  if (const Folding* folding = kernel.folding()) {
    collect(folding->finish, false);
  }
  if (const auto* scatter = kernel.as<Scatter>()) {
    add(kernel.body.accesses[scatter->slot], true, false);
    all.back().is_scatter = true;
  }
  for (const Array& array : kernel.arrays) {
    if (array.exists()) {
      add(array.access, array.is_written, false);
    }
  }
  return all;
}

bool needs_wide_indices(const Kernel& kernel) {
  // Leaves room for the padding that targets add to an iteration.
  constexpr int64_t kMaxNarrowIndex = INT32_MAX - (1 << 24);
  const auto is_wide = [](const Access& access) {
    const Reach reach = access.reach();
    return reach.highest - reach.lowest > kMaxNarrowIndex;
  };
  return kernel.numel > kMaxNarrowIndex ||
         std::ranges::any_of(kernel.arrays, is_wide, &Array::access) ||
         std::ranges::any_of(kernel.body.accesses, is_wide) ||
         (kernel.folding() != nullptr &&
          std::ranges::any_of(kernel.folding()->finish.accesses, is_wide));
}

CommonShape shape_of(const Program& program) {
  CommonShape shape;
  for (const Access& access : program.accesses) {
    shape.include(access.layout);
  }
  return shape;
}

CommonShape Node::shape() const {
  CommonShape shape = shape_of(kernel.body);
  shape.include(kept);
  return shape;
}

bool Node::may_raise() const {
  return std::ranges::any_of(
      kernel.body.code, [](const Instruction& instruction) { return instruction.op == Op::Raise; });
}

}  // namespace ext::engine
