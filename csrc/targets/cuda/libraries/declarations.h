// What we use of NVIDIA's libraries, declared here so that a build needs no toolkit. Handles and
// arrays are void pointers, and enumerations are ints. test/cuda/declarations.cpp compares it all
// with NVIDIA's headers.
#pragma once

#include <cstddef>
#include <cstdint>

// CONSTANT(our name, NVIDIA's, value)
#define EXT_DRIVER_CONSTANTS(CONSTANT)                                                  \
  CONSTANT(kSuccess, CUDA_SUCCESS, 0)                                                   \
  CONSTANT(kErrorOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                              \
  CONSTANT(kErrorNotInitialized, CUDA_ERROR_NOT_INITIALIZED, 3)                         \
  CONSTANT(kErrorStubLibrary, CUDA_ERROR_STUB_LIBRARY, 34)                              \
  CONSTANT(kErrorUnavailable, CUDA_ERROR_DEVICE_UNAVAILABLE, 46)                        \
  CONSTANT(kErrorNoDevice, CUDA_ERROR_NO_DEVICE, 100)                                   \
  CONSTANT(kErrorNoBinary, CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                           \
  CONSTANT(kErrorEcc, CUDA_ERROR_ECC_UNCORRECTABLE, 214)                                \
  CONSTANT(kErrorNvlink, CUDA_ERROR_NVLINK_UNCORRECTABLE, 220)                          \
  CONSTANT(kErrorPtxTooNew, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                    \
  CONSTANT(kErrorContained, CUDA_ERROR_CONTAINED, 226)                                  \
  CONSTANT(kErrorNotReady, CUDA_ERROR_NOT_READY, 600)                                   \
  CONSTANT(kErrorIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                       \
  CONSTANT(kErrorTimeout, CUDA_ERROR_LAUNCH_TIMEOUT, 702)                               \
  CONSTANT(kErrorStackOverflow, CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                   \
  CONSTANT(kErrorIllegalInstruction, CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)               \
  CONSTANT(kErrorMisalignedAddress, CUDA_ERROR_MISALIGNED_ADDRESS, 716)                 \
  CONSTANT(kErrorAddressSpace, CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)                   \
  CONSTANT(kErrorProgramCounter, CUDA_ERROR_INVALID_PC, 718)                            \
  CONSTANT(kErrorLaunchFailed, CUDA_ERROR_LAUNCH_FAILED, 719)                           \
  CONSTANT(kErrorTensorMemoryLeak, CUDA_ERROR_TENSOR_MEMORY_LEAK, 721)                  \
  CONSTANT(kErrorEndedByMps, CUDA_ERROR_MPS_CLIENT_TERMINATED, 810)                     \
  CONSTANT(kErrorExternalDevice, CUDA_ERROR_EXTERNAL_DEVICE, 911)                       \
  CONSTANT(kComputeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)   \
  CONSTANT(kComputeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)   \
  CONSTANT(kMostSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  CONSTANT(kStaticSharedBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                  \
  CONSTANT(kMostDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  CONSTANT(kStreamNonBlocking, CU_STREAM_NON_BLOCKING, 1)                               \
  CONSTANT(kEventDisableTiming, CU_EVENT_DISABLE_TIMING, 2)                             \
  CONSTANT(kHostAllocPortable, CU_MEMHOSTALLOC_PORTABLE, 1)                             \
  CONSTANT(kHostAllocDeviceMap, CU_MEMHOSTALLOC_DEVICEMAP, 2)

#define EXT_DATA_TYPE_CONSTANTS(CONSTANT) \
  CONSTANT(kReal32, CUDA_R_32F, 0)        \
  CONSTANT(kReal64, CUDA_R_64F, 1)        \
  CONSTANT(kReal16, CUDA_R_16F, 2)        \
  CONSTANT(kComplex32, CUDA_C_32F, 4)     \
  CONSTANT(kComplex64, CUDA_C_64F, 5)     \
  CONSTANT(kBrain16, CUDA_R_16BF, 14)

#define EXT_CUBLAS_CONSTANTS(CONSTANT)                                                         \
  CONSTANT(kStatusNotInitialized, CUBLAS_STATUS_NOT_INITIALIZED, 1)                            \
  CONSTANT(kStatusAllocFailed, CUBLAS_STATUS_ALLOC_FAILED, 3)                                  \
  CONSTANT(kNoReducedPrecisionReduction, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16) \
  CONSTANT(kCompute32F, CUBLAS_COMPUTE_32F, 68)                                                \
  CONSTANT(kCompute64F, CUBLAS_COMPUTE_64F, 70)                                                \
  CONSTANT(kComputeTf32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                     \
  CONSTANT(kDefaultAlgorithm, CUBLAS_GEMM_DEFAULT, -1)                                         \
  CONSTANT(kLeftSide, CUBLAS_SIDE_LEFT, 0)                                                     \
  CONSTANT(kRightSide, CUBLAS_SIDE_RIGHT, 1)                                                   \
  CONSTANT(kLowerTriangle, CUBLAS_FILL_MODE_LOWER, 0)                                          \
  CONSTANT(kUpperTriangle, CUBLAS_FILL_MODE_UPPER, 1)                                          \
  CONSTANT(kAsItIs, CUBLAS_OP_N, 0)                                                            \
  CONSTANT(kTranspose, CUBLAS_OP_T, 1)                                                         \
  CONSTANT(kConjugateTranspose, CUBLAS_OP_C, 2)                                                \
  CONSTANT(kUnitDiagonal, CUBLAS_DIAG_UNIT, 1)

#define EXT_CUSOLVER_CONSTANTS(CONSTANT)                   \
  CONSTANT(kNoHandle, CUSOLVER_STATUS_NOT_INITIALIZED, 1)  \
  CONSTANT(kNoMemory, CUSOLVER_STATUS_ALLOC_FAILED, 2)     \
  CONSTANT(kWithoutVectors, CUSOLVER_EIG_MODE_NOVECTOR, 0) \
  CONSTANT(kWithVectors, CUSOLVER_EIG_MODE_VECTOR, 1)

#define EXT_CUFFT_CONSTANTS(CONSTANT)        \
  CONSTANT(kNoMemory, CUFFT_ALLOC_FAILED, 2) \
  CONSTANT(kForward, CUFFT_FORWARD, -1)      \
  CONSTANT(kInverse, CUFFT_INVERSE, 1)

// FUNCTION(name, parameters...). Where a name has a version, the bare one is an obsolete interface.
#define EXT_DRIVER_FUNCTIONS(FUNCTION)                                                             \
  FUNCTION(cuInit, unsigned)                                                                       \
  FUNCTION(cuDriverGetVersion, int*)                                                               \
  FUNCTION(cuGetErrorName, CUresult, const char**)                                                 \
  FUNCTION(cuGetErrorString, CUresult, const char**)                                               \
  FUNCTION(cuDeviceGetCount, int*)                                                                 \
  FUNCTION(cuDeviceGet, CUdevice*, int)                                                            \
  FUNCTION(cuDeviceGetName, char*, int, CUdevice)                                                  \
  FUNCTION(cuDeviceGetAttribute, int*, int, CUdevice)                                              \
  FUNCTION(cuDeviceCanAccessPeer, int*, CUdevice, CUdevice)                                        \
  FUNCTION(cuDevicePrimaryCtxRetain, CUcontext*, CUdevice)                                         \
  FUNCTION(cuCtxGetCurrent, CUcontext*)                                                            \
  FUNCTION(cuCtxSetCurrent, CUcontext)                                                             \
  FUNCTION(cuCtxSynchronize, void)                                                                 \
  FUNCTION(cuCtxEnablePeerAccess, CUcontext, unsigned)                                             \
  FUNCTION(cuCtxGetStreamPriorityRange, int*, int*)                                                \
  FUNCTION(cuMemGetInfo_v2, size_t*, size_t*)                                                      \
  FUNCTION(cuMemAlloc_v2, CUdeviceptr*, size_t)                                                    \
  FUNCTION(cuMemFree_v2, CUdeviceptr)                                                              \
  FUNCTION(cuMemHostAlloc, void**, size_t, unsigned)                                               \
  FUNCTION(cuMemFreeHost, void*)                                                                   \
  FUNCTION(cuMemcpyHtoDAsync_v2, CUdeviceptr, const void*, size_t, CUstream)                       \
  FUNCTION(cuMemcpyDtoHAsync_v2, void*, CUdeviceptr, size_t, CUstream)                             \
  FUNCTION(cuMemcpyPeerAsync, CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t, CUstream)    \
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
  FUNCTION(cuFuncGetAttribute, int*, int, CUfunction)                                              \
  FUNCTION(cuFuncSetAttribute, CUfunction, int, int)                                               \
  FUNCTION(cuLaunchKernel, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
           unsigned, CUstream, void**, void**)

#define EXT_NVRTC_FUNCTIONS(FUNCTION)                                                     \
  FUNCTION(nvrtcVersion, int*, int*)                                                      \
  FUNCTION(nvrtcGetNumSupportedArchs, int*)                                               \
  FUNCTION(nvrtcGetSupportedArchs, int*)                                                  \
  FUNCTION(nvrtcCreateProgram, void**, const char*, const char*, int, const char* const*, \
           const char* const*)                                                            \
  FUNCTION(nvrtcDestroyProgram, void**)                                                   \
  FUNCTION(nvrtcCompileProgram, void*, int, const char* const*)                           \
  FUNCTION(nvrtcGetProgramLogSize, void*, size_t*)                                        \
  FUNCTION(nvrtcGetProgramLog, void*, char*)                                              \
  FUNCTION(nvrtcGetPTXSize, void*, size_t*)                                               \
  FUNCTION(nvrtcGetPTX, void*, char*)                                                     \
  FUNCTION(nvrtcGetCUBINSize, void*, size_t*)                                             \
  FUNCTION(nvrtcGetCUBIN, void*, char*)

// FUNCTION(name, result, parameters...)
#define EXT_CUBLAS_FUNCTIONS(FUNCTION)                                                     \
  FUNCTION(cublasGetStatusName, const char*, int)                                          \
  FUNCTION(cublasCreate_v2, int, void**)                                                   \
  FUNCTION(cublasSetStream_v2, int, void*, void*)                                          \
  FUNCTION(cublasSetWorkspace_v2, int, void*, void*, size_t)                               \
  FUNCTION(cublasSetMathMode, int, void*, int)                                             \
  FUNCTION(cublasGemmStridedBatchedEx_64, int, void*, int, int, int64_t, int64_t, int64_t, \
           const void*, const void*, int, int64_t, long long, const void*, int, int64_t,   \
           long long, const void*, void*, int, int64_t, long long, int64_t, int, int)

// FUNCTION(the name after the dtype's letter, parameters...)
#define EXT_CUBLAS_TYPED_FUNCTIONS(FUNCTION)                                                       \
  FUNCTION(trsm_v2, void*, int, int, int, int, int, int, const void*, const void*, int, void*,     \
           int)                                                                                    \
  FUNCTION(trsmBatched, void*, int, int, int, int, int, int, const void*, const void* const*, int, \
           void* const*, int, int)                                                                 \
  FUNCTION(getrfBatched, void*, int, void* const*, int, int*, int*, int)

// The 64-bit functions come in pairs: one tells the sizes of two work areas, and one takes them.
#define EXT_CUSOLVER_PAIR(FUNCTION, name, ...)                                  \
  FUNCTION(name##_bufferSize, int, void*, void*, __VA_ARGS__, size_t*, size_t*) \
  FUNCTION(name, int, void*, void*, __VA_ARGS__, void*, size_t, void*, size_t, int*)

#define EXT_CUSOLVER_FUNCTIONS(FUNCTION)                                                           \
  FUNCTION(cusolverDnCreate, int, void**)                                                          \
  FUNCTION(cusolverDnSetStream, int, void*, void*)                                                 \
  FUNCTION(cusolverDnCreateParams, int, void**)                                                    \
  FUNCTION(cusolverDnCreateGesvdjInfo, int, void**)                                                \
  EXT_CUSOLVER_PAIR(FUNCTION, cusolverDnXpotrf, int, int64_t, int, void*, int64_t, int)            \
  EXT_CUSOLVER_PAIR(FUNCTION, cusolverDnXgeqrf, int64_t, int64_t, int, void*, int64_t, int, void*, \
                    int)                                                                           \
  EXT_CUSOLVER_PAIR(FUNCTION, cusolverDnXsyevd, int, int, int64_t, int, void*, int64_t, int,       \
                    void*, int)                                                                    \
  EXT_CUSOLVER_PAIR(FUNCTION, cusolverDnXgesvd, signed char, signed char, int64_t, int64_t, int,   \
                    void*, int64_t, int, void*, int, void*, int64_t, int, void*, int64_t, int)     \
  EXT_CUSOLVER_PAIR(FUNCTION, cusolverDnXgeev, int, int, int64_t, int, void*, int64_t, int, void*, \
                    int, void*, int64_t, int, void*, int64_t, int)                                 \
  FUNCTION(cusolverDnXsyevBatched_bufferSize, int, void*, void*, int, int, int64_t, int, void*,    \
           int64_t, int, void*, int, size_t*, size_t*, int64_t)                                    \
  FUNCTION(cusolverDnXsyevBatched, int, void*, void*, int, int, int64_t, int, void*, int64_t, int, \
           void*, int, void*, size_t, void*, size_t, int*, int64_t)

// FUNCTION(the name after a real dtype's letter, after a complex one's, parameters...)
#define EXT_CUSOLVER_TYPED_FUNCTIONS(FUNCTION)                                                    \
  FUNCTION(getrf_bufferSize, getrf_bufferSize, void*, int, int, void*, int, int*)                 \
  FUNCTION(getrf, getrf, void*, int, int, void*, int, void*, int*, int*)                          \
  FUNCTION(potrfBatched, potrfBatched, void*, int, int, void**, int, int*, int)                   \
  FUNCTION(orgqr_bufferSize, ungqr_bufferSize, void*, int, int, int, const void*, int,            \
           const void*, int*)                                                                     \
  FUNCTION(orgqr, ungqr, void*, int, int, int, void*, int, const void*, void*, int, int*)         \
  FUNCTION(ormqr_bufferSize, unmqr_bufferSize, void*, int, int, int, int, int, const void*, int,  \
           const void*, const void*, int, int*)                                                   \
  FUNCTION(ormqr, unmqr, void*, int, int, int, int, int, const void*, int, const void*, void*,    \
           int, void*, int, int*)                                                                 \
  FUNCTION(gesvdjBatched_bufferSize, gesvdjBatched_bufferSize, void*, int, int, int, const void*, \
           int, const void*, const void*, int, const void*, int, int*, void*, int)                \
  FUNCTION(gesvdjBatched, gesvdjBatched, void*, int, int, int, void*, int, void*, void*, int,     \
           void*, int, void*, int, int*, void*, int)

#define EXT_CUFFT_FUNCTIONS(FUNCTION)                                                             \
  FUNCTION(cufftCreate, int, int*)                                                                \
  FUNCTION(cufftDestroy, int, int)                                                                \
  FUNCTION(cufftSetAutoAllocation, int, int, int)                                                 \
  FUNCTION(cufftSetWorkArea, int, int, void*)                                                     \
  FUNCTION(cufftSetStream, int, int, void*)                                                       \
  FUNCTION(cufftXtMakePlanMany, int, int, int, long long*, long long*, long long, long long, int, \
           long long*, long long, long long, int, long long, size_t*, int)                        \
  FUNCTION(cufftXtExec, int, int, void*, void*, int)

#define EXT_DECLARE_CONSTANT(ours, theirs, value) constexpr int ours = value;

namespace ext::cuda {
using CUresult = int;
using CUdevice = int;
using CUdeviceptr = unsigned long long;
using CUcontext = struct CUctx_st*;
using CUevent = struct CUevent_st*;
using CUfunction = struct CUfunc_st*;
using CUmodule = struct CUmod_st*;
using CUstream = struct CUstream_st*;

EXT_DRIVER_CONSTANTS(EXT_DECLARE_CONSTANT)

namespace data_types {
EXT_DATA_TYPE_CONSTANTS(EXT_DECLARE_CONSTANT)
}
namespace cublas_api {
EXT_CUBLAS_CONSTANTS(EXT_DECLARE_CONSTANT)
}
namespace cusolver_api {
EXT_CUSOLVER_CONSTANTS(EXT_DECLARE_CONSTANT)
}
namespace cufft_api {
EXT_CUFFT_CONSTANTS(EXT_DECLARE_CONSTANT)
}
}  // namespace ext::cuda
