#include "engine/schedule/planner.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>

#include "engine/passes/epilogue.h"
#include "engine/passes/grouping.h"
#include "engine/passes/recompute.h"
#include "engine/passes/row_sequence.h"
#include "engine/passes/segments.h"

namespace ext::engine {
namespace {

std::atomic<int64_t> plans = 0;

template <class Visit>
void for_each_constant(Kernel& kernel, Visit visit) {
  std::ranges::for_each(kernel.body.constants, visit);
  if (Folding* folding = kernel.folding()) {
    std::ranges::for_each(folding->finish.constants, visit);
  }
  std::ranges::for_each(kernel.numbers, visit);
}

std::vector<Launch> fuse(std::span<const Node> recorded, size_t slots) {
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

std::optional<std::span<Launch>> Planner::plan(std::span<Node> nodes, size_t length, int device,
                                               bool may_put_off) {
  Plan* found = &plan_for(nodes.first(length), device);
  if (awaits_compiler_) {
    if (may_put_off) {
      return std::nullopt;
    }
    References earlier;
    for (std::span<Node> rest = nodes; !rest.empty();) {
      const size_t next = length_of_first_segment(rest);
      plan_for(rest.first(next), device, &earlier);
      rest = rest.subspan(next);
    }
    found = &plan_for(nodes.first(length), device);
    awaits_compiler_ = false;
  }
  fill_in(*found);
  return found->launches;
}

Planner::Plan& Planner::plan_for(std::span<Node> segment, int device, References* earlier) {
  describe(segment, earlier);
  const auto make = [&] {
    Plan made = make_plan(segment);
    if (target().limits().compiles_kernels) {
      fill_in(made);
      awaits_compiler_ |= prepare(made.launches, device);
      for (Launch& launch : made.launches) {
        std::ranges::for_each(launch.nodes, [](Node& node) { node.buffers.clear(); });
      }
    }
    ++plans;
    return made;
  };
  return plans_.find_or_make(key_, make, segment.size());
}

int64_t Planner::plans_made() { return plans; }

// Everything that planning looks at, which is all but the constants and the buffers' identities.
void Planner::describe(std::span<Node> nodes, References* earlier) {
  key_.clear();
  key_.add_words(are_wide_indices_forced());
  buffers_.clear();
  constants_.clear();
  c10::SmallVector<size_t, 32> references;
  const int first_call = nodes[0].origins[0].call;
  for (auto& [kernel, buffers, kept, is_transfer, origins] : nodes) {
    key_.add(kernel);
    key_.add(kept);
    key_.add_words(buffers.size() << 32 | origins.size() << 1 | is_transfer);
    for (const auto [name, call] : origins) {
      key_.add_words(name, call - first_call);
    }
    for_each_constant(kernel, [&](uint64_t bits) { constants_.push_back(bits); });
    for (const BufferRef& buffer : buffers) {
      size_t& slot = buffer->planning.slot;
      if (slot >= buffers_.size() || buffers_[slot] != buffer.get()) {
        slot = buffers_.size();
        buffers_.push_back(buffer.get());
        references.push_back(0);
      }
      ++references[slot];
      key_.add_words(slot);
    }
  }
  for (Buffer* buffer : buffers_) {
    auto& [slot, is_temporary, is_fresh] = buffer->planning;
    const size_t own = references[slot];
    const size_t gone_by_then = earlier == nullptr ? 0 : ((*earlier)[buffer] += own) - own;
    // A further reference is that of a later segment, or of a task that is about to record its
    // read.
    is_temporary =
        buffer->is_dead() && c10::raw::intrusive_ptr::use_count(buffer) == own + gone_by_then;
    is_fresh = !buffer->has_memory() && gone_by_then == 0;
    key_.add_words(buffer->bytes() << 2 | is_temporary << 1 | is_fresh);
  }
}

// Each constant is replaced by its position for a while, which shows where fusion takes it.
Planner::Plan Planner::make_plan(std::span<Node> nodes) const {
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
