#include "targets/host/parallel.h"

#include <ATen/Parallel.h>

#ifndef _OPENMP
#error "Without -fopenmp, at::parallel_for is silently serial."
#endif

namespace ext::host {

int thread_count() { return at::in_parallel_region() ? 1 : at::get_num_threads(); }

void parallel_for(int64_t items, int64_t cost_per_item,
                  c10::function_ref<void(int64_t, int64_t)> work) {
  if (items * cost_per_item <= kCostWorthAThread) {
    work(0, items);
    return;
  }
  at::parallel_for(0, items, ceil_div(kCostWorthAThread, cost_per_item), work);
}

}  // namespace ext::host
