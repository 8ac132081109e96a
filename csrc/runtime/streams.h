// Each thread's current device and streams.
#pragma once

#include <c10/core/Stream.h>

#include "targets/target.h"

namespace ext::runtime {

constexpr c10::DeviceType kDeviceType = c10::DeviceType::PrivateUse1;

inline c10::Device to_c10(int device) {
  return {kDeviceType, static_cast<c10::DeviceIndex>(device)};
}
c10::Stream to_c10(Stream stream);
// Throws unless it is one of our streams.
Stream from_c10(c10::Stream stream);

int current_device();
// The index must be valid.
void set_current_device(int device) noexcept;
// An index of -1 means the current device. Throws if there is no such device.
int resolve_device(int device);

Stream current_stream(int device);
void set_current_stream(Stream stream);
// Streams come from a fixed pool, in turn, as torch.cuda's do.
Stream next_pool_stream(int device, bool high_priority);

}  // namespace ext::runtime
