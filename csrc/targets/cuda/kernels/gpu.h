// One GPU's context, streams and loaded kernels. None of them is ever destroyed, since the driver
// may be gone by the time static destructors run.
#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "targets/cuda/compile/compiler.h"
#include "targets/cuda/kernels/arguments.h"
#include "targets/cuda/libraries/cublas.h"
#include "targets/cuda/libraries/cufft.h"
#include "targets/cuda/libraries/cusolver.h"
#include "targets/cuda/libraries/driver.h"
#include "targets/target.h"

namespace ext::cuda {

struct Function {
  CUfunction handle;
  std::string name;
  int spare_shared_bytes = 0;  // that a launch may ask for
};

class Gpu {
 public:
  // Creates no context yet. Throws if NVRTC is missing or cannot compile for this GPU.
  explicit Gpu(int index);

  // Makes the GPU's primary context current on this thread for a while. Threads start with none,
  // and torch.cuda in the same process keeps its current device there.
  class Scope {
   public:
    explicit Scope(Gpu& gpu);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    std::optional<CUcontext> to_restore_;  // null for a thread that had none
  };

  std::string name() const;

  // These need a Scope.
  CUstream stream(Stream stream);
  ReduceScratch scratch(Stream stream);
  void send(Stream stream, Gpu& peer, CUdeviceptr to, CUdeviceptr from, size_t bytes);
  // Compiles and loads it the first time.
  const Function& function(Source source);
  void launch(Stream stream, const Function& function, Launch& launch);
  bool has_function(const Source& source);
  Compiler& compiler() const { return *compiler_; }
  void multiply(Stream stream, const Gemm& gemm);
  const Cublas& cublas(Stream stream);
  const Cusolver& cusolver(Stream stream);
  // Its plans serve all streams.
  void transform(Stream stream, const DenseTransform& transform, TakeScratch take_scratch);

 private:
  CUcontext context();
  // For good, and outside the pool.
  CUdeviceptr allocate(size_t bytes) const;
  // Returns how much it is.
  int allow_all_shared_memory(CUfunction function) const;

  const int index_;
  CUdevice device_ = 0;
  Compiler* compiler_ = nullptr;
  size_t workspace_bytes_ = 0;
  std::array<std::atomic<bool>, Target::kMaxDevices> has_met_{};

  std::mutex handles_mutex_;  // guards the next two
  CUcontext context_ = nullptr;
  std::array<CUstream, Stream::kCount> streams_{};

  std::mutex plans_mutex_;
  Cufft cufft_;

  std::mutex launch_mutex_;  // guards the rest
  std::array<ReduceScratch, Stream::kCount> scratches_{};
  std::array<CUdeviceptr, Stream::kCount> workspaces_{};
  std::array<std::optional<Cublas>, Stream::kCount> multipliers_;
  std::array<std::optional<Cusolver>, Stream::kCount> solvers_;
  std::unordered_map<std::string, Function> functions_;  // by source
};

// The entry point and the source of each kernel that a GPU has loaded, from the nth on.
std::vector<std::pair<std::string, std::string>> loaded_kernels(size_t first);

}  // namespace ext::cuda
