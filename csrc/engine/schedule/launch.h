// Runs one launch of a plan, or one routine, on the target.
#pragma once

#include <functional>
#include <vector>

#include "engine/graph/node.h"

namespace ext::engine {

// One node, or the nodes of a row sequence.
struct Launch {
  // An array that exists only for the rows in flight.
  struct Local {
    size_t slot;
    int64_t row_bytes;
  };

  std::vector<Node> nodes;
  int64_t rows = 1;
  std::vector<Local> locals;
  bool wide_indices = false;
};

bool needs_wide_indices(const Kernel& kernel);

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
