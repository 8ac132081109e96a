// A thread folds one window, and the body follows as a map. See device/slide.cuh.
#include "targets/cuda/compile/sources.h"
#include "targets/cuda/kernels/products.h"

namespace ext::cuda {

size_t scratch_bytes_for(const BoundKernel& bound, const Sliding&) {
  return Landing(bound).scratch_bytes();
}

void run(Queue& queue, const BoundKernel& bound, const Sliding& sliding) {
  const Kernel& kernel = *bound.kernel;
  Landing landing(bound);
  Launch launch{ceil_div(kernel.numel, kThreads)};
  launch.add(kernel.numel, bound.address_of(Sliding::kInput), landing.place(),
             is_half(landing.dtype()), Sliding::kNowhere);
  add_divisors(launch, sliding.inner);
  for (const auto& axis : sliding.axes) {
    add_axis(launch, axis);
  }
  for (int table = Sliding::kTables; table < std::ssize(kernel.arrays); ++table) {
    launch.add(kernel.arrays[table].exists() ? bound.address_of(table) : nullptr);
  }
  queue.start_step([&] { return source_of(kernel, sliding); }, std::move(launch));
  finish(queue, landing);
}

}  // namespace ext::cuda
