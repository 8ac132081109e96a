// Runs one planned node, or one routine, on the target.
#pragma once

#include <functional>
#include <span>

#include "engine/node.h"

namespace ext::engine {

// Allocates everything before anything is written, so a node that throws can be launched again.
void launch(const Node& node, Stream stream, MemoryPool& pool, uint32_t* fault);

// The same for the nodes of a row sequence.
void launch(std::span<const Node> nodes, Stream stream, MemoryPool& pool, uint32_t* fault);

// The routine's arrays already have memory, and no pending work.
void launch(const Routine& routine, Stream stream, MemoryPool& pool);

int64_t launch_count();

// For tests: 64-bit indices whatever the size. Returns the earlier setting.
bool force_wide_indices(bool force);

// For tests: sees every kernel before it runs. Set it only while no work is pending.
using LaunchObserver = std::function<void(const Kernel&, const Bindings&)>;
void observe_launches(LaunchObserver observer);

}  // namespace ext::engine
