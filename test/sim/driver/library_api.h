// What the stand-ins for NVIDIA's libraries need from the driver, since they have no PTX to launch.
#pragma once

#include "driver/driver.h"

namespace sim {

struct Operand {
  const char* name;
  uint64_t address;
  uint64_t bytes;
};

// Gets each operand's bytes, or null for an empty one.
using LibraryKernel = std::function<void(const std::vector<uint8_t*>&)>;

// Queues a kernel. As with any other, an operand out of bounds is a fault once the kernel runs.
// In the dry mode it never does.
SIM_EXPORT Status extSimLaunch(const LibraryCall& call, Stream* stream,
                               const std::vector<Operand>& operands, const LibraryKernel& kernel);

// For a kernel that finds its operands while it runs, as in an array of pointers.
using Reach = std::function<uint8_t*(const Operand&)>;
SIM_EXPORT Status extSimLaunchReaching(const LibraryCall& call, Stream* stream,
                                       const std::function<void(const Reach&)>& kernel);

SIM_EXPORT Status cuCtxGetCurrent(Device** context);

}  // namespace sim
