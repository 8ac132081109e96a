// The driver's state, and the checks that entry points share.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "driver/device.h"
#include "driver/settings.h"
#include "driver/trace.h"
#include "machine/counters.h"
#include "machine/global_memory.h"
#include "machine/kernel.h"
#include "status.h"

#define SIM_EXPORT extern "C" __attribute__((visibility("default")))

namespace sim {

struct Function {
  int device;
  Kernel kernel;
  uint64_t most_shared_bytes = kMaxSharedBytes;  // of a launch, with the kernel's own
};

struct Module {
  std::vector<Function> functions;
  bool is_cubin = false;  // Then its one function has no code, and answers to every name.
};

// One lock guards all of this, and `enter` holds it. Kernels run under it, on the calling thread.
struct Driver {
  Settings settings = read_settings();
  std::vector<PlannedFailure> planned_failures = {settings.failure};
  Status sticky_error = Status::Success;

  std::deque<Device> devices;  // Empty until cuInit.
  GlobalMemory memory{settings.is_dry};
  Counters counters;
  std::optional<Trace> trace;

  // The live handles.
  std::map<const Event*, std::unique_ptr<Event>> events;
  std::map<const Module*, std::unique_ptr<Module>> modules;
  std::set<const Function*> functions;

  Device& device(int ordinal);
  Device& context(const Device* handle);
  Stream& stream(Stream* handle);
  Event& event(const Event* handle);

  // A stream that has to belong to the current context.
  Stream& own_stream(Stream* handle);

  void enqueue(Stream& stream, std::function<void()> work, std::vector<Mark> prerequisites = {});
};

// The calling thread's context, or null.
Device*& current_context();

// What an entry point needs; each includes those before it.
enum class Needs {
  Nothing,
  Initialization,  // cuInit has succeeded in this very process.
  Context,         // The thread has a context, and no kernel has faulted.
};

// Runs the body of an entry point, and turns what it throws into the result.
Status enter(const char* entry_point, Needs needs, const std::function<void(Driver&)>& body);

// What an output argument points to.
template <class T>
T& output(T* pointer) {
  require(pointer != nullptr, Status::InvalidValue, "an output pointer is null");
  return *pointer;
}

// Makes later children of fork() fail every call, as the real driver's do.
void disable_in_forked_children();

}  // namespace sim
