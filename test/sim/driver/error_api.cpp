// The names and descriptions of result codes. These calls work in any state of the driver.
#include "driver/driver.h"

namespace sim {
namespace {

struct StatusText {
  Status status;
  const char* name;
  const char* description;
};

using enum Status;

constexpr StatusText kTexts[] = {
    {Success, "CUDA_SUCCESS", "the call succeeded"},
    {InvalidValue, "CUDA_ERROR_INVALID_VALUE", "an argument is invalid"},
    {OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {NotInitialized, "CUDA_ERROR_NOT_INITIALIZED", "the driver is not initialized"},
    {Deinitialized, "CUDA_ERROR_DEINITIALIZED", "the driver has shut down"},
    {StubLibrary, "CUDA_ERROR_STUB_LIBRARY", "the library is only a stub"},
    {DeviceUnavailable, "CUDA_ERROR_DEVICE_UNAVAILABLE", "the device is busy"},
    {NoDevice, "CUDA_ERROR_NO_DEVICE", "there is no device"},
    {InvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "there is no such device"},
    {InvalidImage, "CUDA_ERROR_INVALID_IMAGE", "the image is not a module"},
    {InvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "the context is missing or invalid"},
    {NoBinaryForGpu, "CUDA_ERROR_NO_BINARY_FOR_GPU", "the image has no code for this device"},
    {InvalidPtx, "CUDA_ERROR_INVALID_PTX", "the PTX was refused"},
    {UnsupportedPtxVersion, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "the PTX is too new"},
    {InvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "a handle is invalid"},
    {NotFound, "CUDA_ERROR_NOT_FOUND", "nothing has that name"},
    {NotReady, "CUDA_ERROR_NOT_READY", "the work has not finished"},
    {IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS", "a kernel used an illegal address"},
    {LaunchOutOfResources, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "the launch asks for too much"},
    {LaunchTimeout, "CUDA_ERROR_LAUNCH_TIMEOUT", "a kernel ran for too long"},
    {PeerAccessAlreadyEnabled, "CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED",
     "the peer is reachable already"},
    {IllegalInstruction, "CUDA_ERROR_ILLEGAL_INSTRUCTION", "a kernel used an illegal instruction"},
    {MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS", "a kernel used a misaligned address"},
    {LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "a kernel failed"},
    {NotSupported, "CUDA_ERROR_NOT_SUPPORTED", "the operation is not supported"},
    {SystemDriverMismatch, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "the kernel module does not match"},
    {Unknown, "CUDA_ERROR_UNKNOWN", "the cause is unknown"},
};

Status look_up(Status status, const char* StatusText::* field, const char** result) {
  if (result == nullptr) {
    return InvalidValue;
  }
  for (const StatusText& entry : kTexts) {
    if (entry.status == status) {
      *result = entry.*field;
      return Success;
    }
  }
  *result = nullptr;
  return InvalidValue;
}

}  // namespace

SIM_EXPORT Status cuGetErrorName(Status status, const char** name) {
  return look_up(status, &StatusText::name, name);
}

SIM_EXPORT Status cuGetErrorString(Status status, const char** description) {
  return look_up(status, &StatusText::description, description);
}

}  // namespace sim
