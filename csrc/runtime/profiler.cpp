// Lets PyTorch's profiler time operators and kernels with our events. Unlike a user's events, these
// flush nothing, so a profiled program fuses as it does otherwise.
#include <c10/util/ApproximateClock.h>
#include <torch/csrc/profiler/stubs/base.h>

#include "engine/schedule/device.h"
#include "runtime/streams.h"

namespace ext::runtime {
namespace {

using torch::profiler::impl::ProfilerVoidEventStub;

struct Mark {
  int device;
  std::unique_ptr<Event> event;
};

class Profiler final : public torch::profiler::impl::ProfilerStubs {
 public:
  bool enabled() const override { return true; }

  void record(c10::DeviceIndex* index, ProfilerVoidEventStub* stub,
              int64_t* cpu_nanoseconds) const override {
    const int device = current_device();
    if (index != nullptr) {
      *index = static_cast<c10::DeviceIndex>(device);
    }
    if (cpu_nanoseconds != nullptr) {
      *cpu_nanoseconds = c10::getTime();
    }
    // Profiling a CPU program starts no device.
    if (engine::is_started(device)) {
      auto event = target().create_event(device, /*timing=*/true);
      event->record(current_stream(device));
      *stub = std::make_shared<Mark>(Mark{device, std::move(event)});
    }
  }

  // In microseconds.
  float elapsed(const ProfilerVoidEventStub* start_stub,
                const ProfilerVoidEventStub* end_stub) const override {
    const auto* start = static_cast<const Mark*>(start_stub->get());
    const auto* end = static_cast<const Mark*>(end_stub->get());
    if (start == nullptr || end == nullptr || start->device != end->device) {
      return 0;
    }
    start->event->synchronize();
    end->event->synchronize();
    return static_cast<float>(1000 * end->event->milliseconds_since(*start->event));
  }

  void onEachDevice(std::function<void(int)> visit) const override {
    const int earlier = current_device();
    for (int device = 0; device < target().device_count(); ++device) {
      set_current_device(device);
      visit(device);
    }
    set_current_device(earlier);
  }

  void synchronize() const override { engine::device(current_device()).synchronize(); }

  // These three annotate for a vendor's own profiler, which the device does not have.
  void mark(const char*) const override {}
  void rangePush(const char*) const override {}
  void rangePop() const override {}
};

[[maybe_unused]] const bool has_stubs = [] {
  torch::profiler::impl::registerPrivateUse1Methods(new Profiler);
  return true;
}();

}  // namespace
}  // namespace ext::runtime
