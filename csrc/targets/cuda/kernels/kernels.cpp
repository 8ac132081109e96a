// Launches a kernel's generated code: once, or in several passes for a scan or a scatter.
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
  return scatter.length <= 256 || scatter.outer * scatter.inner >= 8192 ? ScatterStep::Lanes
                                                                        : ScatterStep::Segments;
}

// Where all lanes are displaced alike, the order of the first serves them all. Otherwise every
// position is an entry of one lane.
struct SortedScatter {
  Slabs slabs;
  Reach reach;
  Sort sort;

  SortedScatter(const Kernel& kernel, const Scatter& scatter) {
    const Access& access = kernel.body.accesses[scatter.slot];
    slabs = scatter.is_shared ? static_cast<const Slabs&>(scatter) : Slabs{1, kernel.numel, 1};
    reach = scatter.is_shared ? Reach{0, access.span} : access.reach();
    sort = {DType::UInt64, static_cast<int>(std::bit_width(skipped_key())), 1, slabs.length, 0,
            slabs.length};
  }

  uint64_t skipped_key() const { return reach.highest - reach.lowest + 1; }
  // Of the keys, and again of their order.
  size_t array_bytes() const { return slabs.length * sizeof(uint64_t); }
};

}  // namespace

size_t scratch_bytes_for(const Kernel& kernel) {
  const auto& scatter = kernel.scatter;
  if (!scatter ||
      choose_step(*scatter, kernel.body.accesses[scatter->slot].dtype) != ScatterStep::Segments) {
    return 0;
  }
  const SortedScatter sorted(kernel, *scatter);
  return 2 * sorted.array_bytes() + scratch_bytes_for(sorted.sort);
}

void run_kernel(Gpu& gpu, Stream stream, const Kernel& kernel, const Bindings& bindings) {
  const Variant variant = variant_for(kernel, bindings);
  const BoundKernel bound{&kernel, bindings};
  const std::string key = source_key({&bound, 1});
  const auto start = [&](Launch&& launch) {
    gpu.launch(stream, key, [&] { return generate_source({&bound, 1}); }, launch);
  };
  if (const auto& reduction = kernel.reduction) {
    Launch launch = reduce_launch(kernel.body, *reduction, variant, bindings, gpu.scratch(stream));
    if (reduction->is_scan) {
      if (launch.blocks_y > 1) {
        Launch rehearsal = launch;
        --rehearsal.blocks_y;  // nothing comes after the last block
        rehearsal.add(true);
        start(std::move(rehearsal));
      }
      launch.add(false);
    }
    start(std::move(launch));
  } else if (const auto& scatter = kernel.scatter) {
    const Access& access = kernel.body.accesses[scatter->slot];
    const ScatterStep step = choose_step(*scatter, access.dtype);
    ScatterPass pass{step, kernel.numel / (step == ScatterStep::Lanes ? scatter->length : 1),
                     *scatter};
    if (step == ScatterStep::Segments) {
      SortedScatter sorted(kernel, *scatter);
      sorted.sort.keys = bindings.scratch;
      sorted.sort.positions = reinterpret_cast<int64_t*>(bindings.scratch + sorted.array_bytes());
      pass = {ScatterStep::Keys,
              sorted.slabs.length,
              sorted.slabs,
              sorted.sort.keys,
              sorted.sort.positions,
              bindings.address(access) + sorted.reach.lowest * size_of(access.dtype),
              sorted.skipped_key()};
      start(scatter_launch(kernel, pass, variant, bindings));
      run_routine(gpu, stream, sorted.sort, bindings.scratch + 2 * sorted.array_bytes());
      pass.step = step;
      pass.threads = kernel.numel;
    }
    start(scatter_launch(kernel, pass, variant, bindings));
  } else {
    start(map_launch(kernel, variant, bindings));
  }
}

void run_routine(Gpu& gpu, Stream stream, const RowSequence& sequence, std::byte*) {
  Launch launch = sequence_launch(sequence);
  gpu.launch(
      stream, source_key(sequence.steps), [&] { return generate_source(sequence.steps); }, launch);
}

}  // namespace ext::cuda
