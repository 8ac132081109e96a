// A thread combines one column of a bag, and the body follows as a map. See device/bags.cuh.
#include "targets/cuda/compile/sources.h"
#include "targets/cuda/kernels/products.h"

namespace ext::cuda {

size_t scratch_bytes_for(const BoundKernel& bound, const Bags&) {
  return Landing(bound).scratch_bytes();
}

void run(Queue& queue, const BoundKernel& bound, const Bags& bags) {
  const Kernel& kernel = *bound.kernel;
  Landing landing(bound);
  Launch launch{ceil_div(kernel.numel, kThreads)};
  launch.add(kernel.numel, landing.place(), is_half(landing.dtype()), bags.batch, bags.rows,
             bags.entries);
  add_divisors(launch, bags.inner, bags.bags, bags.outer);
  for (int array = 0; array < std::ssize(kernel.arrays); ++array) {
    launch.add(kernel.arrays[array].exists() ? bound.address_of(array) : nullptr);
  }
  queue.start_step([&] { return source_of(kernel, bags); }, std::move(launch));
  finish(queue, landing);
}

}  // namespace ext::cuda
