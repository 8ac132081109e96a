// Shows each launch to torch.profiler, as an event that names the operators in it.
#include <ATen/record_function.h>

#include "engine/schedule/trace.h"

namespace ext::runtime {
namespace {

void record(std::string name, c10::function_ref<void()> run) {
  at::RecordFunction event(at::RecordScope::FUNCTION);
  if (event.isActive()) {
    event.before(std::move(name));
  }
  run();
}

[[maybe_unused]] const bool kRegistered = (engine::set_profiler({at::hasCallbacks, record}), true);

}  // namespace
}  // namespace ext::runtime
