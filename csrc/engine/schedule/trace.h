// Tells explain() and profilers what runs, and why.
#pragma once

#include <c10/util/FunctionRef.h>

#include <string>
#include <vector>

#include "engine/graph/node.h"

namespace ext::engine {

struct KernelReport {
  std::string kind;
  std::vector<std::string> operators;  // in the order of their calls
  int64_t elements;
};

// The kernels of one flush.
struct WindowReport {
  std::string reason;
  std::vector<KernelReport> kernels;
};

// Of all threads and devices. Traces can overlap; pass what the start returned to its stop.
size_t start_trace();
std::vector<WindowReport> stop_trace(size_t start);

enum class Ending { Needed, Full, EnoughWork, OtherStream, OtherMode, FusionOff, SharedMemory };

void trace_flush(Ending ending);
// It calls `run`.
void trace_kernel(std::span<const Node> nodes, c10::function_ref<void()> run);

// `record` makes an event that lasts as long as `run`.
struct Profiler {
  bool (*is_listening)();
  void (*record)(std::string name, c10::function_ref<void()> run);
};
void set_profiler(Profiler profiler);

}  // namespace ext::engine
