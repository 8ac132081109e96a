// Spreads work over PyTorch's intra-op threads.
#pragma once

#include <c10/util/FunctionRef.h>

#include "targets/layout.h"

namespace ext::host {

constexpr int64_t kCostWorthAThread = 1 << 15;

// How many parts parallel_for makes at most.
int thread_count();

// Calls work(begin, end) on parts of [0, items). An item's cost counts elements times
// instructions; little work stays on the calling thread.
void parallel_for(int64_t items, int64_t cost_per_item,
                  c10::function_ref<void(int64_t, int64_t)> work);

}  // namespace ext::host
