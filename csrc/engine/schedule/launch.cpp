#include "engine/schedule/launch.h"

#include <algorithm>
#include <forward_list>

#include "engine/schedule/trace.h"

namespace ext::engine {
namespace {

std::atomic<int64_t> launches = 0;
std::atomic<int64_t> library_launches = 0;
std::atomic<bool> always_wide = false;

LaunchObserver& launch_observer() {
  static auto* const observer = new LaunchObserver;
  return *observer;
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
  if (std::ranges::none_of(node.buffers, [](const BufferRef& buffer) {
        return buffer->is_dead() && buffer->has_memory();
      })) {
    return pairs;
  }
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

// All but the memory.
BoundKernel outline(const Node& node, const Launch& work) {
  BoundKernel bound{&node.kernel, {.wide_indices = work.wide_indices || always_wide}};
  if (!work.locals.empty()) {
    for (const BufferRef& buffer : node.buffers) {
      const auto local =
          std::ranges::find(work.locals, buffer->planning.slot, &Launch::Local::slot);
      bound.bindings.local_row_bytes.push_back(local == work.locals.end() ? 0 : local->row_bytes);
    }
  }
  return bound;
}

void start(Launch& work, std::span<const BoundKernel> steps, Stream stream) {
  const Job job{steps, work.rows};
  if (launch_observer()) {
    launch_observer()(job);
  }
  library_launches += target().launch(stream, job, work.prepared) == Author::Library ? 1 : 0;
}

void launch_node(Launch& work, Stream stream, MemoryPool& pool, int64_t* faults) {
  const Node& node = work.nodes[0];
  const auto inheritances = find_inheritances(node, stream);
  BoundKernel bound = outline(node, work);
  Bindings& bindings = bound.bindings;
  bindings.faults = faults;
  for (const BufferRef& buffer : node.buffers) {
    const auto* pair = std::ranges::find(inheritances, buffer.get(), &Inheritance::heir);
    bindings.memory.push_back(pair == inheritances.end() ? buffer->use_on(stream)
                                                         : pair->donor->memory());
  }
  const Scratch scratch(pool, target().scratch_bytes(bound), stream);
  bindings.scratch = scratch.memory();
  std::forward_list<Scratch> more;
  const auto take_scratch = [&](size_t bytes) {
    return more.emplace_front(pool, bytes, stream).memory();
  };
  bindings.take_scratch = take_scratch;
  std::optional<Kernel> reordered;
  if (has_scattered_reduced_dims(node)) {
    bound.kernel = &reordered.emplace(with_adjacent_reduced_dims(node));
  }
  start(work, {&bound, 1}, stream);
  for (const auto [donor, heir] : inheritances) {
    donor->give_memory_to(*heir);
  }
}

void launch_sequence(Launch& work, Stream stream, MemoryPool& pool, int64_t* faults) {
  c10::SmallVector<BoundKernel, 4> steps;
  for (const Node& node : work.nodes) {
    steps.push_back(outline(node, work));
  }
  // The locals lie in one block.
  constexpr int64_t kAlignment = 64;
  Sizes starts{0};
  const int64_t rows_in_flight = target().rows_in_flight({steps, work.rows});
  for (const Launch::Local& local : work.locals) {
    starts.push_back(starts.back() + round_up(rows_in_flight * local.row_bytes, kAlignment));
  }
  const Scratch scratch(pool, starts.back(), stream);
  for (size_t step = 0; step < steps.size(); ++step) {
    steps[step].bindings.faults = faults;
    for (const BufferRef& buffer : work.nodes[step].buffers) {
      const auto local =
          std::ranges::find(work.locals, buffer->planning.slot, &Launch::Local::slot);
      steps[step].bindings.memory.push_back(
          local == work.locals.end() ? buffer->use_on(stream)
                                     : scratch.memory() + starts[local - work.locals.begin()]);
    }
  }
  start(work, steps, stream);
}

}  // namespace

bool prepare(std::span<const Launch> all, int device) {
  std::vector<std::vector<BoundKernel>> outlines(all.size());
  std::vector<Job> jobs;
  for (size_t i = 0; i < all.size(); ++i) {
    for (const Node& node : all[i].nodes) {
      outlines[i].push_back(outline(node, all[i]));
    }
    jobs.push_back({outlines[i], all[i].rows});
  }
  return target().prepare(device, jobs);
}

void launch(Launch& work, Stream stream, MemoryPool& pool, int64_t* faults) {
  const auto run = [&] {
    (work.nodes.size() == 1 ? launch_node : launch_sequence)(work, stream, pool, faults);
  };
  if (work.nodes[0].is_transfer) {
    run();
  } else {
    trace_kernel(work.nodes, run);
    ++launches;
  }
}

int64_t launch_count() { return launches; }

int64_t library_launch_count() { return library_launches; }

bool are_wide_indices_forced() { return always_wide; }

bool force_wide_indices(bool force) { return always_wide.exchange(force); }

void observe_launches(LaunchObserver observer) { launch_observer() = std::move(observer); }

}  // namespace ext::engine
