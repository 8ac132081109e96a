// Runs one launch of a plan on the target.
#pragma once

#include <functional>
#include <vector>

#include "engine/graph/planned_launch.h"

namespace ext::engine {

// Tells the target of them. Returns whether it has some still to compile.
bool prepare(std::span<const Launch> launches, int device);

// Allocates everything before anything is written, so what throws can be launched again.
void launch(Launch& work, Stream stream, MemoryPool& pool, int64_t* faults);

int64_t launch_count();
// Of those, the ones whose arithmetic was a library's.
int64_t library_launch_count();

// For tests: 64-bit indices whatever the size. Returns the earlier setting.
bool force_wide_indices(bool force);
bool are_wide_indices_forced();

// For tests: sees every kernel before it runs. Set it only while no work is pending.
using LaunchObserver = std::function<void(const Job&)>;
void observe_launches(LaunchObserver observer);

}  // namespace ext::engine
