// Launches the generated code of maps, reductions and scans.
#include "targets/cuda/kernels/kernel_kinds.h"

namespace ext::cuda {

Queue::Queue(Gpu& gpu, Stream stream, std::unique_ptr<Prepared>& prepared)
    : gpu(gpu),
      stream(stream),
      functions_(static_cast<Functions&>(
          *(prepared ? prepared : prepared = std::make_unique<Functions>()))) {}

const Function& Queue::generated(const Job& job) {
  if (functions_.generated == nullptr) {
    functions_.generated = &gpu.function(generate_source(job));
  }
  return *functions_.generated;
}

void Queue::start_generated(const Job& job, Launch launch) {
  gpu.launch(stream, generated(job), launch);
}

void Queue::start_step(c10::function_ref<Source()> source, Launch launch) {
  if (functions_.step == nullptr) {
    functions_.step = &gpu.function(source());
  }
  gpu.launch(stream, *functions_.step, launch);
}

void Queue::start(Source source, Launch launch) {
  gpu.launch(stream, gpu.function(std::move(source)), launch);
}

void Queue::clear(std::byte* memory, size_t bytes) {
  EXT_CUDA_CALL(cuMemsetD8Async, reinterpret_cast<CUdeviceptr>(memory), 0, bytes,
                gpu.stream(stream));
}

void run(Queue& queue, const BoundKernel& bound, const Map&) {
  const auto& [kernel, bindings] = bound;
  queue.start_generated({{&bound, 1}},
                        map_launch(*kernel, variant_for(*kernel, bindings), bindings));
}

void run(Queue& queue, const BoundKernel& bound, const Folding& folding) {
  const auto& [kernel, bindings] = bound;
  Launch launch = reduce_launch(*kernel, folding, variant_for(*kernel, bindings), bindings,
                                queue.gpu.scratch(queue.stream));
  if (kernel->as<Scan>() != nullptr) {
    if (launch.blocks_y > 1) {
      Launch rehearsal = launch;
      --rehearsal.blocks_y;  // nothing comes after the last block
      rehearsal.add(true);
      queue.start_generated({{&bound, 1}}, std::move(rehearsal));
    }
    launch.add(false);
  }
  queue.start_generated({{&bound, 1}}, std::move(launch));
}

}  // namespace ext::cuda
