#include "engine/schedule/planner.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <cstring>

#include "engine/passes/epilogue.h"
#include "engine/passes/grouping.h"
#include "engine/passes/recompute.h"
#include "engine/passes/row_sequence.h"

namespace ext::engine {
namespace {

// A node takes about a kilobyte.
constexpr size_t kMaxCachedNodes = 1 << 14;

std::atomic<int64_t> plans = 0;

template <class Visit>
void for_each_constant(Kernel& kernel, Visit visit) {
  std::ranges::for_each(kernel.body.constants, visit);
  if (kernel.reduction) {
    std::ranges::for_each(kernel.reduction->finish.constants, visit);
  }
}

std::vector<Launch> fuse(const std::vector<Node>& recorded, size_t slots) {
  std::vector<Node> nodes = fuse_aligned(recorded, slots);
  if (nodes.size() > 1) {
    const bool has_epilogues = absorb_epilogues(nodes);
    if (recompute_temporaries(nodes, slots) || has_epilogues) {
      nodes = fuse_aligned(nodes, slots);
    }
  }
  return divide_into_launches(std::move(nodes), slots);
}

}  // namespace

std::span<Launch> Planner::plan(std::vector<Node>& nodes, int device) {
  describe(nodes);
  if (const auto known = plans_.find(key_); known != plans_.end()) {
    fill_in(known->second);
    return known->second.launches;
  }
  if (cached_nodes_ > kMaxCachedNodes) {
    plans_.clear();
    cached_nodes_ = 0;
  }
  Plan made = make_plan(nodes);
  fill_in(made);
  prepare(made.launches, device);
  cached_nodes_ += nodes.size();
  ++plans;
  return plans_.emplace(key_, std::move(made)).first->second.launches;
}

int64_t Planner::plans_made() { return plans; }

// Everything that planning looks at, which is all but the constants and the buffers' identities.
void Planner::describe(const std::vector<Node>& nodes) {
  key_.clear();
  buffers_.clear();
  constants_.clear();
  c10::SmallVector<size_t, 32> references;
  const auto add = [&](auto... words) { (key_.push_back(uint64_t(words)), ...); };
  for (const Node& node : nodes) {
    const Reduction* reduction = node.kernel.reduction ? &*node.kernel.reduction : nullptr;
    const Scatter* scatter = node.kernel.scatter ? &*node.kernel.scatter : nullptr;
    add(node.kernel.numel, node.buffers.size() << 32 | node.origins.size() << 3 |
                               node.is_transfer << 2 | (reduction != nullptr) << 1 |
                               (scatter != nullptr));
    for (const auto [name, call] : node.origins) {
      add(name, call);
    }
    for (const BufferRef& buffer : node.buffers) {
      size_t& slot = buffer->planning.slot;
      if (slot >= buffers_.size() || buffers_[slot] != buffer.get()) {
        slot = buffers_.size();
        buffers_.push_back(buffer.get());
        references.push_back(0);
      }
      ++references[slot];
      add(slot);
    }
    describe(node.kernel.body);
    if (reduction != nullptr) {
      describe(node.kept);
      describe(reduction->finish);
      add(reduction->is_scan, reduction->folds.size());
      for (const auto [reducer, indexed, value] : reduction->folds) {
        add(reducer, indexed, value);
      }
    } else if (scatter != nullptr) {
      describe(node.kept);
      add(scatter->reducer.has_value(), scatter->reducer.value_or(Reducer::Sum), scatter->value,
          scatter->displacement, scatter->slot, scatter->is_shared);
    }
  }
  for (Buffer* buffer : buffers_) {
    auto& [slot, is_temporary, is_fresh] = buffer->planning;
    // A further reference is that of a task which is about to record its read.
    is_temporary =
        buffer->is_dead() && c10::raw::intrusive_ptr::use_count(buffer) == references[slot];
    is_fresh = !buffer->has_memory();
    add(buffer->bytes() << 2 | is_temporary << 1 | is_fresh);
  }
}

void Planner::describe(const Program& program) {
  static_assert(std::has_unique_object_representations_v<Instruction>);
  key_.push_back(program.code.size() << 32 | program.accesses.size() << 16 |
                 program.constants.size());
  const size_t code_at = key_.size();
  key_.resize(code_at + ceil_div(program.code.size_in_bytes(), sizeof(uint64_t)));
  std::memcpy(key_.data() + code_at, program.code.data(), program.code.size_in_bytes());
  for (const auto& [buffer, dtype, offset, layout, span] : program.accesses) {
    key_.push_back(static_cast<uint64_t>(buffer) << 8 | static_cast<uint64_t>(dtype));
    key_.push_back(offset);
    key_.push_back(span);
    describe(layout);
  }
  for (const uint64_t bits : program.constants) {
    constants_.push_back(bits);
  }
}

void Planner::describe(const Layout& layout) {
  key_.push_back(layout.dims().size());
  for (const auto [size, stride] : layout.dims()) {
    key_.push_back(size);
    key_.push_back(stride);
  }
}

// Each constant is replaced by its position for a while, which shows where fusion takes it.
Planner::Plan Planner::make_plan(std::vector<Node>& nodes) const {
  uint64_t position = 0;
  for (Node& node : nodes) {
    for_each_constant(node.kernel, [&](uint64_t& bits) { bits = position++; });
  }
  const auto restore = c10::make_scope_exit([&] {
    for (Node& node : nodes) {
      for_each_constant(node.kernel, [&](uint64_t& bits) { bits = constants_[bits]; });
    }
  });
  Plan plan{fuse(nodes, buffers_.size()), {}};
  for (Launch& launch : plan.launches) {
    for (Node& node : launch.nodes) {
      plan.sources.push_back(node.buffers.size());
      for (const BufferRef& buffer : std::exchange(node.buffers, {})) {
        plan.sources.push_back(buffer->planning.slot);
      }
      for_each_constant(node.kernel, [&](uint64_t source) { plan.sources.push_back(source); });
    }
  }
  return plan;
}

void Planner::fill_in(Plan& plan) const {
  const uint32_t* source = plan.sources.data();
  for (Launch& launch : plan.launches) {
    for (Node& node : launch.nodes) {
      for (uint32_t count = *source++; count > 0; --count) {
        node.buffers.push_back(BufferRef::reclaim_copy(buffers_[*source++]));
      }
      for_each_constant(node.kernel, [&](uint64_t& bits) { bits = constants_[*source++]; });
    }
  }
}

}  // namespace ext::engine
