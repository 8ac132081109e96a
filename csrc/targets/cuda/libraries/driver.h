// The part of the CUDA driver API that we call, declared here so that a build needs no toolkit.
#pragma once

#include <c10/util/Exception.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ext::cuda {

// The machine has no GPU, as opposed to one that cannot be used.
class NoGpu : public c10::Error {
 public:
  explicit NoGpu(std::string message) : c10::Error(std::move(message)) {}
};

using CUresult = int;
using CUdevice = int;
using CUdeviceptr = uint64_t;
using CUcontext = struct CUctx_st*;
using CUevent = struct CUevent_st*;
using CUfunction = struct CUfunc_st*;
using CUmodule = struct CUmod_st*;
using CUstream = struct CUstream_st*;

constexpr CUresult kSuccess = 0;
constexpr CUresult kErrorOutOfMemory = 2;
constexpr CUresult kErrorNotReady = 600;

constexpr int kComputeCapabilityMajor = 75;
constexpr int kComputeCapabilityMinor = 76;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventDisableTiming = 2;
constexpr unsigned kHostAllocPortable = 1;
constexpr unsigned kHostAllocDeviceMap = 2;

// Exported names: where one has a version, the bare name is an obsolete interface.
#define EXT_DRIVER_FUNCTIONS(FUNCTION)                                                             \
  FUNCTION(cuInit, unsigned)                                                                       \
  FUNCTION(cuDriverGetVersion, int*)                                                               \
  FUNCTION(cuGetErrorName, CUresult, const char**)                                                 \
  FUNCTION(cuGetErrorString, CUresult, const char**)                                               \
  FUNCTION(cuDeviceGetCount, int*)                                                                 \
  FUNCTION(cuDeviceGet, CUdevice*, int)                                                            \
  FUNCTION(cuDeviceGetName, char*, int, CUdevice)                                                  \
  FUNCTION(cuDeviceGetAttribute, int*, int, CUdevice)                                              \
  FUNCTION(cuDevicePrimaryCtxRetain, CUcontext*, CUdevice)                                         \
  FUNCTION(cuCtxGetCurrent, CUcontext*)                                                            \
  FUNCTION(cuCtxSetCurrent, CUcontext)                                                             \
  FUNCTION(cuCtxSynchronize, void)                                                                 \
  FUNCTION(cuCtxGetStreamPriorityRange, int*, int*)                                                \
  FUNCTION(cuMemGetInfo_v2, size_t*, size_t*)                                                      \
  FUNCTION(cuMemAlloc_v2, CUdeviceptr*, size_t)                                                    \
  FUNCTION(cuMemFree_v2, CUdeviceptr)                                                              \
  FUNCTION(cuMemHostAlloc, void**, size_t, unsigned)                                               \
  FUNCTION(cuMemFreeHost, void*)                                                                   \
  FUNCTION(cuMemcpyHtoDAsync_v2, CUdeviceptr, const void*, size_t, CUstream)                       \
  FUNCTION(cuMemcpyDtoHAsync_v2, void*, CUdeviceptr, size_t, CUstream)                             \
  FUNCTION(cuMemsetD8Async, CUdeviceptr, unsigned char, size_t, CUstream)                          \
  FUNCTION(cuStreamCreateWithPriority, CUstream*, unsigned, int)                                   \
  FUNCTION(cuStreamQuery, CUstream)                                                                \
  FUNCTION(cuStreamSynchronize, CUstream)                                                          \
  FUNCTION(cuStreamWaitEvent, CUstream, CUevent, unsigned)                                         \
  FUNCTION(cuEventCreate, CUevent*, unsigned)                                                      \
  FUNCTION(cuEventDestroy_v2, CUevent)                                                             \
  FUNCTION(cuEventRecord, CUevent, CUstream)                                                       \
  FUNCTION(cuEventQuery, CUevent)                                                                  \
  FUNCTION(cuEventSynchronize, CUevent)                                                            \
  FUNCTION(cuEventElapsedTime_v2, float*, CUevent, CUevent)                                        \
  FUNCTION(cuModuleLoadData, CUmodule*, const void*)                                               \
  FUNCTION(cuModuleGetFunction, CUfunction*, CUmodule, const char*)                                \
  FUNCTION(cuLaunchKernel, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
           unsigned, CUstream, void**, void**)

struct Driver {
#define EXT_MEMBER(name, ...) CUresult (*name)(__VA_ARGS__);
  EXT_DRIVER_FUNCTIONS(EXT_MEMBER)
#undef EXT_MEMBER
};

// Loads and initialises the driver at the first call. Throws NoGpu if there is no driver or no
// GPU, and c10::Error if there is one that cannot be used, as in a forked child.
const Driver& driver();

// Whether this process was forked from one that had started the driver. A call could hang there.
bool has_inherited_driver();

std::string describe_driver();

// Throws an error that names the call, the cause and the remedy; OutOfMemoryError if it is that.
void check(CUresult result, std::string_view call);

#define EXT_CUDA_CALL(name, ...) ::ext::cuda::check(::ext::cuda::driver().name(__VA_ARGS__), #name)

}  // namespace ext::cuda
