// Runs one planned node on the target.
#pragma once

#include <functional>

#include "engine/node.h"

namespace ext::engine {

// Allocates everything before anything is written, so a node that throws can be launched again.
void launch(const Node& node, Stream stream, uint32_t* fault);

int64_t launch_count();

// For tests: 64-bit indices whatever the size. Returns the earlier setting.
bool force_wide_indices(bool force);

// For tests: sees every kernel before it runs. Set it only while no work is pending.
using LaunchObserver = std::function<void(const Kernel&, const Bindings&)>;
void observe_launches(LaunchObserver observer);

}  // namespace ext::engine
