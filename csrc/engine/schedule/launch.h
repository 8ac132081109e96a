// Runs one launch of a plan, or one routine, on the target.
#pragma once

#include <functional>
#include <vector>

#include "engine/graph/planned_launch.h"

namespace ext::engine {

// Lets the target get ready for all of them at once.
void prepare(std::span<const Launch> launches, int device);

// Allocates everything before anything is written, so what throws can be launched again.
void launch(const Launch& work, Stream stream, MemoryPool& pool, uint32_t* fault);

// The routine's arrays already have memory, and no pending work.
void launch(const Routine& routine, Stream stream, MemoryPool& pool);

int64_t launch_count();

// For tests: 64-bit indices whatever the size. Returns the earlier setting.
bool force_wide_indices(bool force);

// For tests: sees every kernel before it runs. Set it only while no work is pending.
using LaunchObserver = std::function<void(PlannedKernel)>;
void observe_launches(LaunchObserver observer);

}  // namespace ext::engine
