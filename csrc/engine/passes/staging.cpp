#include "engine/passes/staging.h"

#include <algorithm>

namespace ext::engine {
namespace {

// Whether one element of the iteration could read what another one writes.
bool races(const Footprint& load, const Footprint& store) {
  if (load.buffer == store.buffer) {
    return load.overlaps(store) && !load.aligns_with(store);
  }
  // Shared memory can be reached through several buffers.
  return load.buffer->is_shared() && store.buffer->is_shared() &&
         load.buffer->memory() + load.begin < store.buffer->memory() + store.end &&
         store.buffer->memory() + store.begin < load.buffer->memory() + load.end;
}

// Returns a node that copies what the access reads to a new buffer, and redirects the access there.
// A displaced access can read anything within its reach.
Node stage(Node& node, Access& access, bool is_displaced, MemoryPool& pool) {
  const Reach reach = access.reach();
  Node copy;
  copy.kernel.numel = is_displaced ? reach.highest - reach.lowest + 1 : node.kernel.numel;
  auto temporary = c10::make_intrusive<Buffer>(pool, copy.kernel.numel * size_of(access.dtype));
  const Access staged{node.add_buffer(temporary), access.dtype, 0,
                      Layout::contiguous(copy.kernel.numel)};
  const Access original = is_displaced ? Access{access.buffer, access.dtype,
                                                access.offset + reach.lowest, staged.layout}
                                       : access;
  Program& body = copy.kernel.body;
  const auto add = [&](Access source) {
    source.buffer = copy.add_buffer(node.buffers[source.buffer]);
    return body.add_access(std::move(source));
  };
  const ValueId value = body.append({Op::Load, access.dtype, add(original)});
  body.append({Op::Store, access.dtype, add(staged), {value}});
  access = is_displaced
               ? Access{staged.buffer, access.dtype, -reach.lowest, access.layout, access.span}
               : staged;
  return copy;
}

// Most operators write a buffer of their own, which is quick to see.
bool may_race(const Node& node) {
  const Program& body = node.kernel.body;
  bool may = false;
  for_each_written(node.kernel, [&](int written) {
    may |= node.buffers[written]->is_shared() ||
           std::ranges::any_of(body.code,
                               [&](const Instruction& instruction) {
                                 return reads_memory(instruction.op) &&
                                        body.accesses[instruction.slot].buffer == written;
                               }) ||
           std::ranges::any_of(node.kernel.arrays, [&](const Array& array) {
             return !array.is_written && array.access.buffer == written;
           });
  });
  return may;
}

}  // namespace

std::vector<Node> stage_racing_loads(Node& node, MemoryPool& pool) {
  std::vector<Node> copies;
  if (!may_race(node)) {
    return copies;
  }
  const Footprints footprints = node.footprints();
  for (const Footprint& load : footprints) {
    if (!load.is_store && std::ranges::any_of(footprints, [&](const Footprint& store) {
          return store.is_store && races(load, store);
        })) {
      // The footprint points into the node, which is ours to change.
      copies.push_back(stage(node, const_cast<Access&>(*load.access), !load.is_elementwise, pool));
    }
  }
  return copies;
}

}  // namespace ext::engine
