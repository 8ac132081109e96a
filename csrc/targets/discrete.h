// What a target has besides, if its devices have their own memory and run beside the CPU.
#pragma once

#include "targets/target.h"

namespace ext {

class DiscreteTarget : public Target {
 public:
  // Queues a copy from the stream's device to another.
  virtual void send(Stream stream, int to_device, std::byte* to, const std::byte* from,
                    size_t bytes) = 0;
  // The stream as the device's driver knows it.
  virtual void* native_handle(Stream stream) = 0;
};

// Null if the process's target is not one.
inline DiscreteTarget* discrete_target() { return dynamic_cast<DiscreteTarget*>(&target()); }

}  // namespace ext
