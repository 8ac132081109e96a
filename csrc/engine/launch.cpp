#include "engine/launch.h"

#include <algorithm>

#include "targets/routines.h"

namespace ext::engine {
namespace {

// Leaves room for the padding that targets add to an iteration.
constexpr int64_t kMaxNarrowIndex = INT32_MAX - (1 << 24);

std::atomic<int64_t> launches = 0;
std::atomic<bool> always_wide = false;

LaunchObserver& launch_observer() {
  static auto* const observer = new LaunchObserver;
  return *observer;
}

bool needs_wide_indices(const Kernel& kernel) {
  const auto is_wide = [](const Access& access) {
    const Reach reach = access.reach();
    return reach.highest - reach.lowest > kMaxNarrowIndex;
  };
  return always_wide || kernel.numel > kMaxNarrowIndex ||
         std::ranges::any_of(kernel.body.accesses, is_wide) ||
         (kernel.reduction && std::ranges::any_of(kernel.reduction->finish.accesses, is_wide));
}

bool has_scattered_reduced_dims(const Node& node) {
  return std::ranges::count(node.kept.dims(), 0, &Dim::stride) > 1;
}

// Brings the reduced dimensions together, to make the iteration [outer, length, inner].
Kernel with_adjacent_reduced_dims(const Node& node) {
  const Sizes shape = node.shape().sizes();
  const Sizes kept = node.kept.strides_in(shape);
  Sizes order;
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    order.push_back(dim);
  }
  const auto is_reduced = [&](int64_t dim) { return kept[dim] == 0; };
  std::stable_partition(std::ranges::find_if(order, is_reduced), order.end(), is_reduced);

  Kernel kernel = node.kernel;
  for (Access& access : kernel.body.accesses) {
    const Sizes strides = std::exchange(access.layout, {}).strides_in(shape);
    for (const int64_t dim : order) {
      access.layout.push({shape[dim], strides[dim]});
    }
  }
  return kernel;
}

struct Inheritance {
  Buffer* donor;
  Buffer* heir;
};

// Pairs new results with inputs that this kernel is the last to read, element for element.
c10::SmallVector<Inheritance, 2> find_inheritances(const Node& node, Stream stream) {
  c10::SmallVector<Inheritance, 2> pairs;
  const Footprints footprints = node.footprints();
  const auto is_only_use = [&](const Footprint& footprint) {
    return std::ranges::count(footprints, footprint.buffer, &Footprint::buffer) == 1;
  };
  for (const Footprint& store : footprints) {
    if (!store.is_store || !store.is_elementwise || store.buffer->has_memory() ||
        !is_only_use(store)) {
      continue;
    }
    for (const Footprint& load : footprints) {
      if (!load.is_store && load.is_elementwise &&
          node.buffers[load.access->buffer].use_count() == 1 &&
          load.buffer->can_give_memory_to(*store.buffer, stream) && load.begin == store.begin &&
          load.end == store.end && load.access->layout == store.access->layout &&
          is_only_use(load) && std::ranges::count(pairs, load.buffer, &Inheritance::donor) == 0) {
        pairs.push_back({load.buffer, store.buffer});
        break;
      }
    }
  }
  return pairs;
}

// The stream's order keeps the memory from being reused before the work is done.
class Scratch {
 public:
  Scratch(MemoryPool& pool, size_t bytes, Stream stream) {
    if (bytes > 0) {
      buffer_.emplace(pool, bytes).use_on(stream);
    }
  }
  std::byte* memory() const { return buffer_ ? buffer_->memory() : nullptr; }

 private:
  std::optional<Buffer> buffer_;
};

void run(const Kernel& kernel, const Bindings& bindings, Stream stream) {
  if (launch_observer()) {
    launch_observer()(kernel, bindings);
  }
  target().launch(stream, kernel, bindings);
}

Bindings bind(const Node& node, std::span<const Inheritance> inheritances, Stream stream,
              uint32_t* fault) {
  Bindings bindings;
  bindings.fault = fault;
  bindings.wide_indices = needs_wide_indices(node.kernel);
  for (const BufferRef& buffer : node.buffers) {
    const auto pair = std::ranges::find(inheritances, buffer.get(), &Inheritance::heir);
    bindings.memory.push_back(pair == inheritances.end() ? buffer->use_on(stream)
                                                         : pair->donor->memory());
  }
  return bindings;
}

}  // namespace

void launch(const Node& node, Stream stream, MemoryPool& pool, uint32_t* fault) {
  const auto inheritances = find_inheritances(node, stream);
  Bindings bindings = bind(node, inheritances, stream, fault);
  const Scratch scratch(pool, target().scratch_bytes(node.kernel), stream);
  bindings.scratch = scratch.memory();
  if (has_scattered_reduced_dims(node)) {
    run(with_adjacent_reduced_dims(node), bindings, stream);
  } else {
    run(node.kernel, bindings, stream);
  }
  launches += node.is_transfer ? 0 : 1;
  for (const auto [donor, heir] : inheritances) {
    donor->give_memory_to(*heir);
  }
}

void launch(std::span<const Node> nodes, Stream stream, MemoryPool& pool, uint32_t* fault) {
  if (nodes.size() == 1) {
    launch(nodes[0], stream, pool, fault);
    return;
  }
  std::vector<RowSequence::Step> steps;
  for (const Node& node : nodes) {
    steps.push_back({&node.kernel, bind(node, {}, stream, fault)});
    if (launch_observer()) {
      launch_observer()(node.kernel, steps.back().bindings);
    }
  }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() checks
  target().run(stream, {RowSequence{steps, nodes[0].kernel.reduction.value().outer}}, nullptr);
  launches += std::ssize(nodes);
}

void launch(const Routine& routine, Stream stream, MemoryPool& pool) {
  const Scratch scratch(pool, target().scratch_bytes(routine), stream);
  target().run(stream, routine, scratch.memory());
  ++launches;
}

int64_t launch_count() { return launches; }

bool force_wide_indices(bool force) { return always_wide.exchange(force); }

void observe_launches(LaunchObserver observer) { launch_observer() = std::move(observer); }

}  // namespace ext::engine
