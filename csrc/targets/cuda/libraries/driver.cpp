#include "targets/cuda/libraries/driver.h"

#include <unistd.h>

#include <atomic>
#include <climits>

#include "targets/support/forks.h"
#include "targets/support/shared_library.h"

namespace ext::cuda {
namespace {

constexpr int kOldestDriver = 13000;

constexpr const char* kUseSpawn = "Start processes with the 'spawn' method.";

std::atomic<int> fork_depth_at_start = INT_MAX;

std::string version_text(int version) { return c10::str(version / 1000, ".", version % 1000 / 10); }

std::string describe(const Driver& functions, CUresult result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (functions.cuGetErrorName(result, &name) != kSuccess ||
      functions.cuGetErrorString(result, &text) != kSuccess) {
    return c10::str("error ", result);
  }
  return c10::str(name, " (", text, ")");
}

const char* remedy_for(CUresult result) {
  switch (result) {
    case kErrorOutOfMemory:
      return "Delete the tensors that are no longer needed, and look for other processes with "
             "nvidia-smi.";
    case kErrorNoBinary:
    case kErrorPtxTooNew:
      return "Update the NVIDIA driver, or install an NVRTC that is no newer than the driver.";
    case kErrorUnavailable:
      return "Another process may hold the GPU in exclusive mode. Check it with nvidia-smi.";
    case kErrorEcc:
    case kErrorNvlink:
    case kErrorContained:
      return "The hardware has failed, and CUDA stays unusable until this process ends. Check the "
             "GPU with nvidia-smi, and restart.";
    case kErrorTimeout:
      return "The display's watchdog has stopped a kernel, and CUDA stays unusable until this "
             "process ends. Use smaller tensors, or a GPU without a display.";
    case kErrorEndedByMps:
    case kErrorExternalDevice:
      return "CUDA was stopped from outside, and stays unusable until this process ends. Restart "
             "it.";
    case kErrorIllegalAddress:
    case kErrorStackOverflow:
    case kErrorIllegalInstruction:
    case kErrorMisalignedAddress:
    case kErrorAddressSpace:
    case kErrorProgramCounter:
    case kErrorLaunchFailed:
    case kErrorTensorMemoryLeak:
      return "A kernel has faulted, and CUDA stays unusable until this process ends. Restart it, "
             "and report the fault with the output of `python -m torch_ext info`.";
    default:
      return "Work that has not run is kept and tried again. If the error stays, check the GPU "
             "with nvidia-smi, or set TORCH_EXT_TARGET=host to run without it.";
  }
}

// Without a driver, only its device file tells whether the machine has a GPU.
[[noreturn]] void throw_no_driver(const std::string& message) {
  TORCH_CHECK(access("/dev/nvidiactl", F_OK) != 0, message);
  throw NoGpu(message);
}

Driver load_driver() {
  const SharedLibrary library("libcuda.so.1");
  if (!library.is_loaded()) {
    throw_no_driver(c10::str("the NVIDIA driver cannot be loaded (", library.error(),
                             "). Install driver 580 or newer; in a container, pass the GPU in."));
  }
  int version = 0;
  if (auto* get_version = library.find<CUresult(int*)>("cuDriverGetVersion")) {
    if (get_version(&version) == kErrorStubLibrary) {
      throw_no_driver(c10::str(
          file_containing(reinterpret_cast<const void*>(get_version)),
          " is the toolkit's stub, not the NVIDIA driver. Take its folder off LD_LIBRARY_PATH."));
    }
  }
  TORCH_CHECK(version >= kOldestDriver, "the NVIDIA driver is too old: it supports CUDA ",
              version_text(version), ", and torch_ext needs CUDA 13. Install driver 580 or newer.");

  Driver functions{};
#define EXT_LOAD(name, ...)                                    \
  functions.name = library.find<CUresult(__VA_ARGS__)>(#name); \
  TORCH_CHECK(functions.name != nullptr, "the NVIDIA driver lacks " #name ". Reinstall it.");
  EXT_DRIVER_FUNCTIONS(EXT_LOAD)
#undef EXT_LOAD

  const CUresult result = functions.cuInit(0);
  if (result == kErrorNoDevice) {
    throw NoGpu("the NVIDIA driver finds no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES.");
  }
  TORCH_CHECK(result == kSuccess, "the NVIDIA driver did not start: cuInit gave ",
              describe(functions, result), ". Check the GPU with nvidia-smi.",
              result == kErrorNotInitialized
                  ? c10::str(" A process cannot use the GPU if it was forked from one that had. ",
                             kUseSpawn)
                  : "");
  fork_depth_at_start = fork_depth();
  return functions;
}

}  // namespace

const Driver& driver() {
  TORCH_CHECK(!has_inherited_driver(),
              "The GPU cannot be used in a process that was forked after its parent had used it. ",
              kUseSpawn);
  static const Driver functions = load_driver();
  return functions;
}

bool has_inherited_driver() { return fork_depth() > fork_depth_at_start; }

std::string describe_driver() {
  int version = 0;
  EXT_CUDA_CALL(cuDriverGetVersion, &version);
  return c10::str("CUDA ", version_text(version), " (",
                  file_containing(reinterpret_cast<const void*>(driver().cuInit)), ")");
}

void check(CUresult result, std::string_view call) {
  if (result == kSuccess) {
    return;
  }
  const std::string message =
      c10::str(call, " failed: ", describe(driver(), result), ". ", remedy_for(result));
  TORCH_CHECK_WITH(OutOfMemoryError, result != kErrorOutOfMemory, message);
  TORCH_CHECK(false, message);
}

}  // namespace ext::cuda
