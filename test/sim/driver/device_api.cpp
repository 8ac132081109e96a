// Initialization, devices and contexts.
#include <cstdio>

#include "driver/driver.h"
#include "text.h"

namespace sim {
namespace {

// CUdevice_attribute.
enum class Attribute : int {
  MaxThreadsPerBlock = 1,
  MaxBlockDimX = 2,
  MaxBlockDimY = 3,
  MaxBlockDimZ = 4,
  MaxGridDimX = 5,
  MaxGridDimY = 6,
  MaxGridDimZ = 7,
  MaxSharedMemoryPerBlock = 8,
  WarpSize = 10,
  MultiprocessorCount = 16,
  CanMapHostMemory = 19,
  L2CacheSize = 38,
  MaxThreadsPerMultiprocessor = 39,
  UnifiedAddressing = 41,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxSharedMemoryPerBlockOptin = 97,
};

int value_of(Attribute attribute, const Settings& settings) {
  using enum Attribute;
  const std::pair<Attribute, int> values[] = {
      {MaxThreadsPerBlock, kMaxBlockThreads},
      {MaxBlockDimX, kMaxBlock[0]},
      {MaxBlockDimY, kMaxBlock[1]},
      {MaxBlockDimZ, kMaxBlock[2]},
      {MaxGridDimX, kMaxGrid[0]},
      {MaxGridDimY, kMaxGrid[1]},
      {MaxGridDimZ, kMaxGrid[2]},
      {MaxSharedMemoryPerBlock, kMaxSharedBytes},
      {WarpSize, kWarpSize},
      {MultiprocessorCount, 132},
      {CanMapHostMemory, 1},
      {L2CacheSize, 50 << 20},
      {MaxThreadsPerMultiprocessor, 2048},
      {UnifiedAddressing, 1},
      {ComputeCapabilityMajor, settings.capability / 10},
      {ComputeCapabilityMinor, settings.capability % 10},
      {MaxSharedMemoryPerBlockOptin, kMaxSharedBytesOnRequest},
  };
  for (const auto& [candidate, value] : values) {
    if (candidate == attribute) {
      return value;
    }
  }
  throw Error(Status::InvalidValue, text("unknown attribute ", static_cast<int>(attribute)));
}

}  // namespace

SIM_EXPORT Status cuInit(unsigned flags) {
  return enter(__func__, Needs::Nothing, [&](Driver& driver) {
    require(flags == 0, Status::InvalidValue, "the flags must be 0");
    require(driver.settings.devices > 0, Status::NoDevice);
    if (driver.devices.empty()) {
      for (int ordinal = 0; ordinal < driver.settings.devices; ++ordinal) {
        driver.devices.emplace_back(ordinal);
      }
      disable_in_forked_children();
    }
  });
}

SIM_EXPORT Status cuDriverGetVersion(int* version) {
  return enter(__func__, Needs::Nothing,
               [&](Driver& driver) { output(version) = driver.settings.driver_version; });
}

SIM_EXPORT Status cuDeviceGetCount(int* count) {
  return enter(__func__, Needs::Initialization,
               [&](Driver& driver) { output(count) = driver.settings.devices; });
}

SIM_EXPORT Status cuDeviceGet(int* device, int ordinal) {
  return enter(__func__, Needs::Initialization,
               [&](Driver& driver) { output(device) = driver.device(ordinal).ordinal; });
}

SIM_EXPORT Status cuDeviceGetName(char* name, int capacity, int device) {
  return enter(__func__, Needs::Initialization, [&](Driver& driver) {
    require(capacity > 0, Status::InvalidValue, "there is no room for the name");
    std::snprintf(&output(name), capacity, "Simulated %s %d",
                  driver.settings.is_dry ? "dry H100" : "GPU", driver.device(device).ordinal);
  });
}

SIM_EXPORT Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  return enter(__func__, Needs::Initialization, [&](Driver& driver) {
    driver.device(device);
    output(value) = value_of(static_cast<Attribute>(attribute), driver.settings);
  });
}

SIM_EXPORT Status cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return enter(__func__, Needs::Initialization, [&](Driver& driver) {
    driver.device(device);
    output(bytes) = driver.settings.memory_bytes;
  });
}

SIM_EXPORT Status cuDevicePrimaryCtxRetain(Device** context, int device) {
  return enter(__func__, Needs::Initialization, [&](Driver& driver) {
    output(context) = &driver.device(device);
    driver.device(device).is_retained = true;
  });
}

SIM_EXPORT Status cuCtxSetCurrent(const Device* context) {
  return enter(__func__, Needs::Initialization, [&](Driver& driver) {
    current_context() = context == nullptr ? nullptr : &driver.context(context);
  });
}

SIM_EXPORT Status cuCtxGetCurrent(Device** context) {
  return enter(__func__, Needs::Initialization,
               [&](Driver&) { output(context) = current_context(); });
}

SIM_EXPORT Status cuDeviceCanAccessPeer(int* can, int device, int peer) {
  return enter(__func__, Needs::Initialization, [&](Driver& driver) {
    output(can) = &driver.device(device) != &driver.device(peer) ? 1 : 0;
  });
}

SIM_EXPORT Status cuCtxEnablePeerAccess(const Device* peer, unsigned flags) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    require(flags == 0, Status::InvalidValue, "the flags must be 0");
    require(&driver.context(peer) != current_context(), Status::InvalidDevice);
    require(current_context()->peers.insert(peer->ordinal).second,
            Status::PeerAccessAlreadyEnabled);
  });
}

SIM_EXPORT Status cuCtxSynchronize() {
  return enter(__func__, Needs::Context, [](Driver&) { current_context()->synchronize(); });
}

}  // namespace sim
