// How c10 switches our devices and streams, and uses our events.
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "engine/graph/call.h"
#include "engine/schedule/device.h"
#include "runtime/allocator.h"
#include "runtime/autograd_threads.h"
#include "runtime/streams.h"
#include "targets/discrete.h"

namespace ext::runtime {
namespace {

struct EventHandle {
  int device;
  std::unique_ptr<Event> event;
};

EventHandle& handle_of(void* event) { return *static_cast<EventHandle*>(event); }

class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kDeviceType; }

  c10::DeviceIndex deviceCount() const noexcept override {
    // The error comes again at the device's first use.
    try {
      return hides_devices_from_autograd() ? 0 : target().device_count();
    } catch (const std::exception&) {
      return 0;
    }
  }

  c10::DeviceCapability getDeviceCapability(c10::Device device) const override {
    resolve_device(device.index());
    c10::DeviceCapability capability;  // every dtype, at first
    for (int index = 0; index < c10::NumScalarTypes; ++index) {
      if (c10::isQIntType(static_cast<c10::ScalarType>(index))) {
        capability.capability_data.capability_bits &= ~(uint64_t{1} << index);
      }
    }
    return capability;
  }

  c10::Device getDevice() const override { return to_c10(current_device()); }
  void setDevice(c10::Device device) const override {
    set_current_device(resolve_device(device.index()));
  }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) {
      set_current_device(device.index());
    }
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device earlier = getDevice();
    setDevice(device);
    return earlier;
  }

  c10::Stream getStream(c10::Device device) const override {
    const int index = resolve_device(device.index());
    // Autograd asks this for each tensor that it records.
    ensure_autograd_threads();
    return to_c10(current_stream(index));
  }
  c10::Stream getDefaultStream(c10::Device device) const override {
    return to_c10(Stream{resolve_device(device.index()), 0});
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool high_priority) const override {
    return to_c10(next_pool_stream(resolve_device(device.index()), high_priority));
  }
  c10::Stream getNewStream(c10::Device device, int priority) const override {
    return getStreamFromGlobalPool(device, priority < 0);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    const c10::Stream earlier = getStream(stream.device());
    set_current_stream(from_c10(stream));
    return earlier;
  }

  // What the caller queues there must come after the operators that it has called.
  void* getStreamNativeHandle(c10::Stream stream) const override {
    const engine::Call call("a stream's handle");
    const Stream ours = from_c10(stream);
    TORCH_CHECK(discrete_target() != nullptr,
                "The host target's streams run their work at once, and have no native handle");
    engine::device(ours.device).window.flush();
    return discrete_target()->native_handle(ours);
  }

  bool queryStream(const c10::Stream& stream) const override {
    const engine::Call call("a query of a stream");
    const Stream ours = from_c10(stream);
    engine::device(ours.device).window.flush();
    return target().is_idle(ours);
  }
  void synchronizeStream(const c10::Stream& stream) const override {
    const Stream ours = from_c10(stream);
    engine::device(ours.device).synchronize(ours);
  }
  void synchronizeDevice(c10::DeviceIndex device) const override {
    engine::device(resolve_device(device)).synchronize();
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex device,
              c10::EventFlag flag) const override {
    const engine::Call call("an event");
    const Stream ours = from_c10(stream);
    TORCH_CHECK(device == -1 || device == ours.device, "An event of ext:", static_cast<int>(device),
                " cannot be recorded on a stream of ext:", ours.device);
    engine::device(ours.device).window.flush();
    if (*event == nullptr) {
      const bool timing = flag == c10::EventFlag::BACKEND_DEFAULT;
      *event = new EventHandle{ours.device, target().create_event(ours.device, timing)};
    }
    handle_of(*event).event->record(ours);
  }
  void block(void* event, const c10::Stream& stream) const override {
    if (event != nullptr) {
      handle_of(event).event->block(from_c10(stream));
    }
  }
  bool queryEvent(void* event) const override {
    return event == nullptr || handle_of(event).event->is_complete();
  }
  void synchronizeEvent(void* event) const override {
    if (event != nullptr) {
      handle_of(event).event->synchronize();
      engine::device(handle_of(event).device).window.raise_faults();
    }
  }
  double elapsedTime(void* start, void* end, c10::DeviceIndex) const override {
    TORCH_CHECK(start != nullptr && end != nullptr,
                "Both events must be recorded before calculating elapsed time.");
    return handle_of(end).event->milliseconds_since(*handle_of(start).event);
  }
  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override {
    delete static_cast<EventHandle*>(event);
  }

  void recordDataPtrOnStream(const c10::DataPtr& pointer,
                             const c10::Stream& stream) const override {
    allocator().recordStream(pointer, stream);
  }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

}  // namespace
}  // namespace ext::runtime
