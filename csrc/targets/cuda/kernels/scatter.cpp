// Launches a scatter's generated code: once, or before and after a sort.
#include <bit>

#include "targets/cuda/kernels/kernel_kinds.h"

namespace ext::cuda {
namespace {

// A thread for each lane needs no sort, but must fill the GPU or end soon.
ScatterStep choose_step(const Scatter& scatter, DType dtype) {
  if (scatter.reducer == Reducer::Sum && !is_floating(dtype) && !is_complex(dtype) &&
      size_of(dtype) >= 4) {
    return ScatterStep::Atomic;
  }
  return scatter.slabs.length <= 256 || scatter.slabs.outer * scatter.slabs.inner >= 8192
             ? ScatterStep::Lanes
             : ScatterStep::Segments;
}

// Where all lanes are displaced alike, the order of the first serves them all. Otherwise every
// position is an entry of one lane.
struct SortedScatter {
  Slabs slabs;
  Reach reach;
  Sorting sort;

  SortedScatter(const Kernel& kernel, const Scatter& scatter) {
    const Access& access = kernel.body.accesses[scatter.slot];
    slabs = scatter.is_shared ? scatter.slabs : Slabs{1, kernel.numel, 1};
    reach = scatter.is_shared ? Reach{0, access.span} : access.reach();
    sort = {{static_cast<int64_t>(std::bit_width(skipped_key())), 1, slabs.length, 0, slabs.length},
            DType::UInt64};
  }

  uint64_t skipped_key() const { return reach.highest - reach.lowest + 1; }
  // Of the keys, and again of their order.
  size_t array_bytes() const { return slabs.length * sizeof(uint64_t); }
};

}  // namespace

size_t scratch_bytes_for(const BoundKernel& bound, const Scatter& scatter) {
  if (choose_step(scatter, bound.kernel->body.accesses[scatter.slot].dtype) !=
      ScatterStep::Segments) {
    return 0;
  }
  const SortedScatter sorted(*bound.kernel, scatter);
  return 2 * sorted.array_bytes() + sorted.sort.scratch_bytes();
}

void run(Queue& queue, const BoundKernel& bound, const Scatter& scatter) {
  const Kernel& kernel = *bound.kernel;
  const Bindings& bindings = bound.bindings;
  const auto start = [&](const ScatterPass& pass) {
    queue.start_generated({{&bound, 1}},
                          scatter_launch(kernel, pass, variant_for(kernel, bindings), bindings));
  };
  const Access& access = kernel.body.accesses[scatter.slot];
  const ScatterStep step = choose_step(scatter, access.dtype);
  ScatterPass pass{step, kernel.numel / (step == ScatterStep::Lanes ? scatter.slabs.length : 1),
                   scatter.slabs};
  if (step == ScatterStep::Segments) {
    SortedScatter sorted(kernel, scatter);
    sorted.sort.keys = bindings.scratch;
    sorted.sort.positions = reinterpret_cast<int64_t*>(bindings.scratch + sorted.array_bytes());
    pass = {ScatterStep::Keys,
            sorted.slabs.length,
            sorted.slabs,
            sorted.sort.keys,
            sorted.sort.positions,
            bindings.address(access) + sorted.reach.lowest * size_of(access.dtype),
            sorted.skipped_key()};
    start(pass);
    sorted.sort.run(queue, bindings.scratch + 2 * sorted.array_bytes());
    pass.step = step;
    pass.threads = kernel.numel;
  }
  start(pass);
}

}  // namespace ext::cuda
