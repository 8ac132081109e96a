// Lets ATen's constructors make a tensor that has no memory yet.
#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/allocator.h"
#include "runtime/storage.h"
#include "runtime/streams.h"

namespace ext::aten {

constexpr c10::DispatchKeySet kDeviceKeys(c10::DispatchKey::PrivateUse1);

// Lives only while ATen creates one tensor.
class DeferringAllocator final : public c10::Allocator {
 public:
  explicit DeferringAllocator(std::optional<c10::Device> device)
      : device_(runtime::resolve_device(device ? device->index() : -1)) {}

  c10::DataPtr allocate(size_t bytes) override {
    return runtime::allocate_deferred(device_, bytes);
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    runtime::allocator().copy_data(to, from, bytes);
  }

  static at::Tensor finish(at::TensorBase tensor) {
    tensor.storage().unsafeGetStorageImpl()->set_allocator(&runtime::allocator());
    runtime::adopt(tensor.storage());
    return {std::move(tensor)};
  }

 private:
  int device_;
};

}  // namespace ext::aten
