#include "targets/cuda/driver.h"

#include <pthread.h>

#include <filesystem>

#include "targets/cuda/cuda_target.h"
#include "targets/cuda/shared_library.h"

namespace ext::cuda {
namespace {

constexpr CUresult kErrorNoDevice = 100;
constexpr int kOldestDriver = 13000;

bool is_forked_child = false;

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
      return "Free GPU memory, for example with torch.ext.empty_cache().";
    case 209:  // no binary for this GPU
    case 222:  // PTX too new for the driver
      return "Update the NVIDIA driver, or install an NVRTC that is no newer than the driver.";
    case 700:  // illegal address
    case 714:  // stack overflow
    case 715:  // illegal instruction
    case 716:  // misaligned address
    case 719:  // another fault in a kernel
      return "A kernel has faulted, and CUDA stays unusable until this process ends. Restart it, "
             "and "
             "report the fault with the output of `python -m torch_ext info`.";
    default:
      return "Work that has not run is kept and tried again. If the error stays, check the GPU "
             "with "
             "nvidia-smi, or set TORCH_EXT_TARGET=host to run without it.";
  }
}

Driver load_driver() {
  const SharedLibrary library("libcuda.so.1");
  if (!library.is_loaded()) {
    const std::string message =
        c10::str("the NVIDIA driver cannot be loaded (", library.error(),
                 "). Install driver 580 or newer; in a container, pass the GPU in.");
    TORCH_CHECK(!std::filesystem::exists("/dev/nvidiactl"), message);
    throw NoGpu(message);
  }
  int version = 0;
  if (auto* get_version = library.find<CUresult(int*)>("cuDriverGetVersion")) {
    get_version(&version);
  }
  TORCH_CHECK(version >= kOldestDriver, "the NVIDIA driver is too old: it supports CUDA ",
              version / 1000, ".", version % 1000 / 10,
              ", and torch_ext needs CUDA 13. Install driver 580 or newer.");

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
              describe(functions, result), ". Check the GPU with nvidia-smi.");
  pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
  return functions;
}

}  // namespace

const Driver& driver() {
  static const Driver functions = load_driver();
  return functions;
}

void check(CUresult result, std::string_view call) {
  if (result == kSuccess) {
    return;
  }
  TORCH_CHECK(!is_forked_child,
              "The GPU cannot be used in a process that was forked after its parent had used it. "
              "Start processes with the 'spawn' method.");
  TORCH_CHECK(false, call, " failed: ", describe(driver(), result), ". ", remedy_for(result));
}

}  // namespace ext::cuda
