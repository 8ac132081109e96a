#include "targets/cuda/gpu.h"

#include <c10/util/Exception.h>

#include "targets/cuda/nvrtc.h"

namespace ext::cuda {

Gpu::Gpu(int index) {
  EXT_CUDA_CALL(cuDeviceGet, &device_, index);
  int major = 0;
  int minor = 0;
  EXT_CUDA_CALL(cuDeviceGetAttribute, &major, kComputeCapabilityMajor, device_);
  EXT_CUDA_CALL(cuDeviceGetAttribute, &minor, kComputeCapabilityMinor, device_);
  architecture_ = architecture_for(10 * major + minor);
  fingerprint_ = compiler_fingerprint(architecture_);
}

Gpu::Scope::Scope(Gpu& gpu) {
  CUcontext wanted = gpu.context();
  CUcontext current = nullptr;
  EXT_CUDA_CALL(cuCtxGetCurrent, &current);
  if (current != wanted) {
    EXT_CUDA_CALL(cuCtxSetCurrent, wanted);
    to_restore_ = current;
  }
}

Gpu::Scope::~Scope() {
  if (to_restore_ != nullptr) {
    driver().cuCtxSetCurrent(to_restore_);
  }
}

std::string Gpu::name() const {
  std::array<char, 256> name{};
  EXT_CUDA_CALL(cuDeviceGetName, name.data(), name.size() - 1, device_);
  return name.data();
}

CUcontext Gpu::context() {
  const std::scoped_lock lock(handles_mutex_);
  if (context_ == nullptr) {
    EXT_CUDA_CALL(cuDevicePrimaryCtxRetain, &context_, device_);
  }
  return context_;
}

CUstream Gpu::stream(Stream stream) {
  const std::scoped_lock lock(handles_mutex_);
  if (stream.id != 0 && streams_[stream.id] == nullptr) {
    int lowest = 0;
    int highest = 0;
    EXT_CUDA_CALL(cuCtxGetStreamPriorityRange, &lowest, &highest);
    EXT_CUDA_CALL(cuStreamCreateWithPriority, &streams_[stream.id], kStreamNonBlocking,
                  stream.is_high_priority() ? highest : lowest);
  }
  return streams_[stream.id];
}

ReduceScratch Gpu::scratch(Stream owner) {
  const std::scoped_lock lock(launch_mutex_);
  ReduceScratch& scratch = scratches_[owner.id];
  if (scratch.tickets == 0) {
    EXT_CUDA_CALL(cuMemAlloc_v2, &scratch.tickets,
                  ReduceScratch::kTicketBytes + ReduceScratch::kPartBytes);
  }
  if (scratch.parts == 0) {
    EXT_CUDA_CALL(cuMemsetD8Async, scratch.tickets, 0, ReduceScratch::kTicketBytes, stream(owner));
    scratch.parts = scratch.tickets + ReduceScratch::kTicketBytes;
  }
  return scratch;
}

void Gpu::launch(Stream owner, const std::string& key, c10::function_ref<Source()> source,
                 Launch& launch) {
  TORCH_CHECK(launch.blocks_x <= INT32_MAX, "An operator has too many elements for one launch");
  void* parameter = launch.words.data();
  const CUresult result =
      driver().cuLaunchKernel(function(key, source), launch.blocks_x, launch.blocks_y, 1, kThreads,
                              1, 1, 0, stream(owner), &parameter, nullptr);
  if (result != kSuccess) {
    check(result, "cuLaunchKernel of " + source().entry_point);
  }
}

void Gpu::multiply(Stream owner, const Matmul& matmul) {
  const std::scoped_lock lock(launch_mutex_);
  std::optional<Cublas>& multiplier = multipliers_[owner.id];
  (multiplier ? *multiplier : multiplier.emplace(stream(owner))).multiply(matmul);
}

CUfunction Gpu::function(const std::string& key, c10::function_ref<Source()> make_source) {
  const std::scoped_lock lock(launch_mutex_);
  CUfunction& function = functions_[key];
  if (function == nullptr) {
    const Source source = make_source();
    CUmodule module = nullptr;
    EXT_CUDA_CALL(cuModuleLoadData, &module, image_of(source.text).c_str());
    EXT_CUDA_CALL(cuModuleGetFunction, &function, module, source.entry_point.c_str());
  }
  return function;
}

std::string Gpu::image_of(const std::string& source) {
  const std::string key = fingerprint_ + "\n" + source;
  if (auto cached = disk_cache_.read(key)) {
    return *std::move(cached);
  }
  Compiled compiled = compile(source, architecture_);
  ++compilations_;
  std::string image = std::move(compiled.cubin.empty() ? compiled.ptx : compiled.cubin);
  disk_cache_.write(key, image);
  return image;
}

}  // namespace ext::cuda
