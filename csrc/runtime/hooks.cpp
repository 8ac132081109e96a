// Names the device, and gives ATen the services that it asks of an accelerator.
#include <ATen/detail/PrivateUse1HooksInterface.h>

#include "engine/schedule/device.h"
#include "runtime/allocator.h"
#include "runtime/generator.h"
#include "runtime/storage.h"
#include "runtime/streams.h"

namespace ext::runtime {
namespace {

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  // Without a GPU there is the host.
  bool isAvailable() const override { return true; }
  void init() const override { target(); }
  bool hasPrimaryContext(c10::DeviceIndex device) const override {
    return engine::is_started(device);
  }

  c10::DeviceIndex deviceCount() const override { return target().device_count(); }
  c10::DeviceIndex getCurrentDevice() const override { return current_device(); }
  void setCurrentDevice(c10::DeviceIndex device) const override {
    set_current_device(resolve_device(device));
  }
  c10::DeviceIndex exchangeDevice(c10::DeviceIndex device) const override {
    const c10::DeviceIndex earlier = getCurrentDevice();
    setCurrentDevice(device);
    return earlier;
  }
  c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex device) const override {
    return exchangeDevice(device);
  }
  c10::Device getDeviceFromPtr(void*) const override { return to_c10(current_device()); }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex device) const override {
    return default_generator(device);
  }
  at::Generator getNewGenerator(c10::DeviceIndex device) const override {
    return create_generator(device);
  }

  bool isPinnedPtr(const void* address) const override { return is_pinned(address); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &pinned_allocator(); }

  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }
};

[[maybe_unused]] const bool registered = [] {
  c10::register_privateuse1_backend("ext");
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  return true;
}();

}  // namespace
}  // namespace ext::runtime
