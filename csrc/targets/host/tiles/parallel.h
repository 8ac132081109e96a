// Spreads work over PyTorch's intra-op threads.
#pragma once

#include <c10/util/FunctionRef.h>

#include "targets/ir/layout.h"

namespace ext::host {

constexpr int64_t kCostWorthAThread = 1 << 16;

// How many parts parallel_for makes at most.
int thread_count();

// Calls work(begin, end) on parts of [0, items). An item's cost counts elements times
// instructions; little work stays on the calling thread.
void parallel_for(int64_t items, int64_t cost_per_item,
                  c10::function_ref<void(int64_t, int64_t)> work);

// Calls visit(part, begin, end) for so many equal parts of [0, length), which are the same in each
// call. The caller makes no more parts than are worth a thread.
void for_each_part(int64_t parts, int64_t length, auto visit) {
  parallel_for(parts, length, [&](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) {
      visit(part, length * part / parts, length * (part + 1) / parts);
    }
  });
}

// Gives a thread one range of items after another, and false when none is left.
using NextRange = c10::function_ref<bool(int64_t& begin, int64_t& end)>;

// Like parallel_for, but a thread that is done with its own part helps with the others'. Cores that
// are shared, or of two kinds, do not run equally fast. `worker` counts the threads from 0.
// One that throws before it asks for a range, for want of memory, leaves its part to the others. So
// the work is done whole or not at all.
void share_out(int64_t items, int64_t cost_per_item, int64_t most_workers,
               c10::function_ref<void(int64_t worker, NextRange next)> work);

}  // namespace ext::host
