#include "targets/cuda/kernels/gpu.h"

#include <c10/util/Exception.h>

#include "targets/cuda/compile/nvrtc.h"
#include "targets/support/reclaim.h"

namespace ext::cuda {
namespace {

std::mutex loaded_mutex;
// The entries of every Gpu's functions_.
auto& loaded_functions = *new std::vector<const std::pair<const std::string, Function>*>;

}  // namespace

Gpu::Gpu(int index) : index_(index) {
  EXT_CUDA_CALL(cuDeviceGet, &device_, index);
  int major = 0;
  int minor = 0;
  EXT_CUDA_CALL(cuDeviceGetAttribute, &major, kComputeCapabilityMajor, device_);
  EXT_CUDA_CALL(cuDeviceGetAttribute, &minor, kComputeCapabilityMinor, device_);
  compiler_ = &Compiler::of(architecture_for(10 * major + minor));
  // What cuBLAS's manual recommends from Hopper on, and before.
  workspace_bytes_ = size_t{major >= 9 ? 32U : 4U} << 20;
}

Gpu::Scope::Scope(Gpu& gpu) {
  // First, so that a forked child is refused before it takes any lock.
  CUcontext current = nullptr;
  EXT_CUDA_CALL(cuCtxGetCurrent, &current);
  CUcontext wanted = gpu.context();
  if (current != wanted) {
    EXT_CUDA_CALL(cuCtxSetCurrent, wanted);
    to_restore_ = current;
  }
}

Gpu::Scope::~Scope() {
  if (to_restore_) {
    driver().cuCtxSetCurrent(*to_restore_);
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

CUdeviceptr Gpu::allocate(size_t bytes) const {
  CUdeviceptr memory = 0;
  with_room_on(index_, [&] { EXT_CUDA_CALL(cuMemAlloc_v2, &memory, bytes); });
  return memory;
}

void Gpu::send(Stream owner, Gpu& peer, CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  if (!peer.has_met_[index_].exchange(true)) {
    int is_linked = 0;
    EXT_CUDA_CALL(cuDeviceCanAccessPeer, &is_linked, device_, peer.device_);
    if (is_linked != 0) {
      // Unchecked: another library may have done it, and without it the driver goes by the host.
      driver().cuCtxEnablePeerAccess(peer.context(), 0);
    }
  }
  EXT_CUDA_CALL(cuMemcpyPeerAsync, to, peer.context(), from, context(), bytes, stream(owner));
}

ReduceScratch Gpu::scratch(Stream owner) {
  const std::scoped_lock lock(launch_mutex_);
  ReduceScratch& scratch = scratches_[owner.id];
  if (scratch.tickets == 0) {
    scratch.tickets = allocate(ReduceScratch::kTicketBytes + ReduceScratch::kPartBytes);
  }
  if (scratch.parts == 0) {
    EXT_CUDA_CALL(cuMemsetD8Async, scratch.tickets, 0, ReduceScratch::kTicketBytes, stream(owner));
    scratch.parts = scratch.tickets + ReduceScratch::kTicketBytes;
  }
  return scratch;
}

void Gpu::launch(Stream owner, const Function& function, Launch& launch) {
  TORCH_CHECK(launch.blocks_x <= INT32_MAX, "An operator has too many elements for one launch");
  void* parameter = launch.words.data();
  // The driver allocates a kernel's local memory at its launch.
  with_room_on(index_, [&] {
    const CUresult result =
        driver().cuLaunchKernel(function.handle, launch.blocks_x, launch.blocks_y, 1, kThreads, 1,
                                1, launch.shared_bytes, stream(owner), &parameter, nullptr);
    if (result != kSuccess) {
      check(result, "cuLaunchKernel of " + function.name);
    }
  });
}

void Gpu::multiply(Stream owner, const Gemm& gemm) {
  with_room_on(index_, [&] { cublas(owner).multiply(gemm); });
}

const Cublas& Gpu::cublas(Stream owner) {
  const std::scoped_lock lock(launch_mutex_);
  CUdeviceptr& workspace = workspaces_[owner.id];
  if (workspace == 0) {
    workspace = allocate(workspace_bytes_);
  }
  std::optional<Cublas>& handle = multipliers_[owner.id];
  return handle ? *handle : handle.emplace(stream(owner), workspace, workspace_bytes_);
}

const Cusolver& Gpu::cusolver(Stream owner) {
  const std::scoped_lock lock(launch_mutex_);
  std::optional<Cusolver>& handle = solvers_[owner.id];
  return handle ? *handle : handle.emplace(stream(owner));
}

void Gpu::transform(Stream owner, const DenseTransform& transform, TakeScratch take_scratch) {
  const std::scoped_lock lock(plans_mutex_);
  with_room_on(index_, [&] { cufft_.transform(stream(owner), transform, take_scratch); });
}

int Gpu::allow_all_shared_memory(CUfunction function) const {
  int most = 0;
  int taken = 0;
  EXT_CUDA_CALL(cuDeviceGetAttribute, &most, kMostSharedBytes, device_);
  EXT_CUDA_CALL(cuFuncGetAttribute, &taken, kStaticSharedBytes, function);
  // The dynamic part is aligned, which the count may leave out.
  const int spare = most - static_cast<int>(round_up(taken, 16));
  EXT_CUDA_CALL(cuFuncSetAttribute, function, kMostDynamicSharedBytes, spare);
  return spare;
}

const Function& Gpu::function(Source source) {
  const std::scoped_lock lock(launch_mutex_);
  if (const auto found = functions_.find(source.text); found != functions_.end()) {
    return found->second;
  }
  const std::string& image = compiler_->image_of(source.text);
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  with_room_on(index_, [&] { EXT_CUDA_CALL(cuModuleLoadData, &module, image.c_str()); });
  // With lazy loading, which is the default, this is when the code goes to the GPU.
  with_room_on(index_, [&] {
    EXT_CUDA_CALL(cuModuleGetFunction, &function, module, source.entry_point.c_str());
  });
  const int spare = source.takes_spare_shared_memory ? allow_all_shared_memory(function) : 0;
  const auto& entry = *functions_
                           .emplace(std::move(source.text),
                                    Function{function, std::move(source.entry_point), spare})
                           .first;
  const std::scoped_lock list_lock(loaded_mutex);
  return loaded_functions.emplace_back(&entry)->second;
}

bool Gpu::has_function(const Source& source) {
  const std::scoped_lock lock(launch_mutex_);
  return functions_.contains(source.text);
}

std::vector<std::pair<std::string, std::string>> loaded_kernels(size_t first) {
  const std::scoped_lock lock(loaded_mutex);
  std::vector<std::pair<std::string, std::string>> kernels;
  for (size_t index = first; index < loaded_functions.size(); ++index) {
    kernels.emplace_back(loaded_functions[index]->second.name, loaded_functions[index]->first);
  }
  return kernels;
}

}  // namespace ext::cuda
