// torch_ext._C. It binds only what PyTorch's own accelerator bindings do not reach.
#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

#include "aten/dispatch/fallback_policy.h"
#include "aten/support/fallback.h"
#include "aten/support/replay.h"
#include "engine/schedule/device.h"
#include "engine/schedule/launch.h"
#include "runtime/autograd_threads.h"
#include "runtime/generator.h"
#include "runtime/storage.h"
#include "runtime/streams.h"
#include "targets/cuda/compile/disk_cache.h"
#include "targets/cuda/compile/nvrtc.h"
#include "targets/cuda/compile/sources.h"
#include "targets/cuda/kernels/gpu.h"
#include "targets/cuda/libraries/cublas.h"
#include "targets/cuda/libraries/cufft.h"
#include "targets/cuda/libraries/cusolver.h"
#include "targets/host/jit/code_cache.h"
#include "targets/host/jit/llvm.h"
#include "targets/host/system_memory.h"

namespace ext {
namespace {

engine::Device& device_at(int index) { return engine::device(runtime::resolve_device(index)); }

void share_memory(const at::Tensor& tensor) {
  if (engine::Buffer* buffer = runtime::own_buffer(tensor.storage().data_ptr())) {
    const int device = tensor.device().index();
    device_at(device).window.share(*buffer, runtime::current_stream(device));
  }
}

// torch.ops and TorchScript install no handler, so c10's own would print to stderr.
bool warn_in_python(const std::string& message) {
  const c10::WarningHandler* handler = c10::WarningUtils::get_warning_handler();
  if (typeid(*handler) != typeid(c10::WarningHandler) ||
      PyGILState_GetThisThreadState() == nullptr) {
    return false;
  }
  const pybind11::gil_scoped_acquire gil;
  // The first frame is torch.ops' own.
  if (PyErr_WarnEx(PyExc_UserWarning, message.c_str(), /*stack_level=*/2) < 0) {
    throw pybind11::error_already_set();
  }
  return true;
}

auto stop_trace(size_t start) {
  using KernelFields = std::tuple<std::string, std::vector<std::string>, int64_t>;
  std::vector<std::pair<std::string, std::vector<KernelFields>>> windows;
  for (const auto& [reason, kernels] : engine::stop_trace(start)) {
    auto& fields = windows.emplace_back(reason, std::vector<KernelFields>()).second;
    for (const auto& [kind, operators, elements] : kernels) {
      fields.emplace_back(kind, operators, elements);
    }
  }
  return windows;
}

std::vector<std::string> captured_sources;

void start_capture() {
  engine::flush_all_devices();
  engine::observe_launches([](const Job& job) {
    for (cuda::Source& source : cuda::sources_of(job)) {
      captured_sources.push_back(std::move(source.text));
    }
  });
}

std::vector<std::string> stop_capture() {
  engine::flush_all_devices();
  engine::observe_launches({});
  return std::exchange(captured_sources, {});
}

}  // namespace
}  // namespace ext

PYBIND11_MODULE(_C, module) {
  using namespace ext;
  aten::set_fallback_warner(warn_in_python);
  const auto add = [&](const char* name, auto function) {
    // Turns c10's errors and warnings into Python's, and lets other threads run during a flush.
    module.def(name, torch::wrap_pybind_function_no_gil(std::move(function)));
  };

  // Reads every setting, so that a misspelt one is named at the device's first use.
  add("init", [] {
    target();
    aten::fallback_counts();
    engine::splits_blocks();
  });
  add("target", [] { return std::string(target().name()); });
  add("why_this_target", [] { return why_this_target(); });
  add("is_target_chosen", [] { return is_target_chosen(); });
  add("device_count", [] { return target().device_count(); });
  add("device_name",
      [](int device) { return target().device_name(runtime::resolve_device(device)); });
  add("current_device", [] { return runtime::current_device(); });
  add("set_device",
      [](int device) { runtime::set_current_device(runtime::resolve_device(device)); });
  add("default_generator",
      [](int device) { return at::Generator(runtime::default_generator(device)); });
  add("seed_all_generators", [](uint64_t seed) { runtime::seed_default_generators(seed); });
  add("memory_fraction", [](int device) { return device_at(device).pool.fraction(); });
  add("set_memory_fraction",
      [](int device, double fraction) { device_at(device).pool.set_fraction(fraction); });
  add("share_memory", [](const at::Tensor& tensor) { share_memory(tensor); });
  add("wait_for_autograd_threads", [] { runtime::wait_for_autograd_threads(); });

  // The profiler calls this in CPU programs too, which start no device.
  add("synchronize", [] {
    if (is_target_chosen()) {
      device_at(-1).synchronize();
    }
  });
  add("flush", [] { engine::flush_all_devices(); });
  add("start_trace", [] {
    engine::flush_all_devices("explain");
    return engine::start_trace();
  });
  add("end_block", [] { engine::flush_all_devices("the end of the block"); });
  add("stop_trace", [](size_t start) { return stop_trace(start); });
  add("plan_count", [] { return engine::Planner::plans_made(); });
  add("launch_count", [] { return engine::launch_count(); });
  add("library_launch_count", [] { return engine::library_launch_count(); });
  add("compilation_count", [] { return is_target_chosen() ? target().compilations() : 0; });
  add("fallback_counts", [] { return aten::fallback_counts(); });
  add("reset_fallback_counts", [] { aten::reset_fallback_counts(); });
  add("describe_driver", [] { return cuda::describe_driver(); });
  add("describe_cublas", [] { return cuda::describe_cublas(); });
  add("describe_cufft", [] { return cuda::describe_cufft(); });
  add("describe_cusolver", [] { return cuda::describe_cusolver(); });
  add("describe_nvrtc", [] { return cuda::describe_nvrtc(); });
  add("describe_llvm", [] { return host::describe_llvm(); });
  add("cache_folder", [] { return cuda::cache_folder(); });

  // For tests.
  add("set_fusion", [](bool enabled) { return engine::set_fusion(enabled); });
  add("replay_count", [] { return aten::replay_count(); });
  add("set_jit", [](const std::string& mode) { return host::set_jit_mode(mode); });
  add("generated_loop_count", [] { return host::compiled_loops(); });
  add("set_most_loops", [](int64_t count) { return host::set_most_loops(count); });
  add("set_fallback", [](const std::string& mode) { return aten::set_fallback_mode(mode); });
  add("set_wide_indexing", [](bool force) { return engine::force_wide_indices(force); });
  add("set_system_root", [](const std::string& folder) { host::system_root() = folder; });
  add("start_capture", [] { start_capture(); });
  add("stop_capture", [] { return stop_capture(); });
  add("loaded_kernels", [](size_t first) { return cuda::loaded_kernels(first); });
  add("compile_cuda", [](const std::string& source, const std::string& architecture) {
    cuda::Compiled compiled = cuda::compile(source, architecture);
    return std::pair(std::move(compiled.ptx), std::move(compiled.log));
  });
}
