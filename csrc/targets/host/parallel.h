// Spreads work over PyTorch's intra-op threads.
#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace ext::host {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Calls work(begin, end) on parts of [0, items). An item's cost counts elements times
// instructions; little work stays on the calling thread.
void parallel_for(int64_t items, int64_t cost_per_item,
                  c10::function_ref<void(int64_t, int64_t)> work);

}  // namespace ext::host
