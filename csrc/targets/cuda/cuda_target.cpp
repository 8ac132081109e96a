#include "targets/cuda/cuda_target.h"

#include <deque>

#include "targets/cuda/compile/sources.h"
#include "targets/cuda/kernels/kernel_kinds.h"
#include "targets/discrete.h"

namespace ext::cuda {
namespace {

CUdeviceptr device_pointer(const std::byte* memory) {
  return reinterpret_cast<CUdeviceptr>(memory);
}

bool is_ready(CUresult result, std::string_view call) {
  if (result == kErrorNotReady) {
    return false;
  }
  check(result, call);
  return true;
}

bool is_allocated(CUresult result, std::string_view call) {
  if (result == kErrorOutOfMemory) {
    return false;
  }
  check(result, call);
  return true;
}

class CudaEvent final : public Event {
 public:
  CudaEvent(std::deque<Gpu>& gpus, int device, bool timing) : gpus_(gpus), gpu_(gpus[device]) {
    const Gpu::Scope scope(gpu_);
    EXT_CUDA_CALL(cuEventCreate, &event_, timing ? 0 : kEventDisableTiming);
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;
  // Unchecked: at exit the driver may be gone already.
  // NOLINTNEXTLINE(bugprone-exception-escape): the driver has been loaded
  ~CudaEvent() override {
    if (!has_inherited_driver()) {
      driver().cuEventDestroy_v2(event_);
    }
  }

  void record(Stream stream) override {
    const Gpu::Scope scope(gpu_);
    EXT_CUDA_CALL(cuEventRecord, event_, gpu_.stream(stream));
  }

  void block(Stream stream) override {
    Gpu& waiting = gpus_[stream.device];
    const Gpu::Scope scope(waiting);
    EXT_CUDA_CALL(cuStreamWaitEvent, waiting.stream(stream), event_, 0);
  }

  bool is_complete() override {
    const Gpu::Scope scope(gpu_);
    return is_ready(driver().cuEventQuery(event_), "cuEventQuery");
  }

  void synchronize() override {
    const Gpu::Scope scope(gpu_);
    EXT_CUDA_CALL(cuEventSynchronize, event_);
  }

  double milliseconds_since(Event& start) override {
    const Gpu::Scope scope(gpu_);
    float milliseconds = 0;
    EXT_CUDA_CALL(cuEventElapsedTime_v2, &milliseconds, static_cast<CudaEvent&>(start).event_,
                  event_);
    return milliseconds;
  }

 private:
  std::deque<Gpu>& gpus_;
  Gpu& gpu_;
  CUevent event_ = nullptr;
};

class CudaTarget final : public DiscreteTarget {
 public:
  CudaTarget() {
    int count = 0;
    EXT_CUDA_CALL(cuDeviceGetCount, &count);
    for (int index = 0; index < std::min(count, kMaxDevices); ++index) {
      gpus_.emplace_back(index);
    }
  }

  std::string_view name() const override { return "cuda"; }
  int device_count() const override { return gpus_.size(); }
  std::string device_name(int device) override { return gpus_[device].name(); }

  int64_t compilations() const override { return Compiler::compilations(); }

  const Limits& limits() const override {
    // Several blocks add a long row, unless there are many.
    static constexpr Limits kLimits{.rows_to_keep_order = kFewestBlocks,
                                    .pending_additions = 0x1p40,
                                    .has_least_squares = false,
                                    .prefers_gathers = true,
                                    .sorts_elements = true,
                                    .compacts_masks = false,
                                    .compiles_kernels = true,
                                    .cost_of_distinct_ops = 1000};
    return kLimits;
  }

  MemoryInfo memory_info(int device) override {
    const Gpu::Scope scope(gpus_[device]);
    MemoryInfo info{};
    EXT_CUDA_CALL(cuMemGetInfo_v2, &info.free, &info.total);
    return info;
  }

  std::byte* allocate(int device, size_t bytes) override {
    const Gpu::Scope scope(gpus_[device]);
    CUdeviceptr memory = 0;
    return is_allocated(driver().cuMemAlloc_v2(&memory, bytes), "cuMemAlloc")
               ? reinterpret_cast<std::byte*>(memory)
               : nullptr;
  }

  // With unified addressing, kernels on every GPU reach it by its host address.
  std::byte* allocate_pinned(int device, size_t bytes) override {
    const Gpu::Scope scope(gpus_[device]);
    void* memory = nullptr;
    const CUresult result =
        driver().cuMemHostAlloc(&memory, bytes, kHostAllocPortable | kHostAllocDeviceMap);
    return is_allocated(result, "cuMemHostAlloc") ? static_cast<std::byte*>(memory) : nullptr;
  }

  void free(int device, std::byte* memory, size_t) override {
    const Gpu::Scope scope(gpus_[device]);
    EXT_CUDA_CALL(cuMemFree_v2, device_pointer(memory));
  }

  void free_pinned(int device, std::byte* memory, size_t) override {
    const Gpu::Scope scope(gpus_[device]);
    EXT_CUDA_CALL(cuMemFreeHost, memory);
  }

  bool prepare(int device, std::span<const Job> jobs) override {
    Gpu& gpu = gpus_[device];
    const Gpu::Scope scope(gpu);
    bool must_compile = false;
    for (const Job& job : jobs) {
      for (const Source& source : sources_of(job)) {
        must_compile |= !gpu.has_function(source) && gpu.compiler().expect(source.text);
      }
    }
    return must_compile;
  }

  void upload(Stream stream, std::byte* to, const std::byte* from, size_t bytes) override {
    Gpu& gpu = gpus_[stream.device];
    const Gpu::Scope scope(gpu);
    EXT_CUDA_CALL(cuMemcpyHtoDAsync_v2, device_pointer(to), from, bytes, gpu.stream(stream));
  }

  void download(Stream stream, std::byte* to, const std::byte* from, size_t bytes) override {
    Gpu& gpu = gpus_[stream.device];
    const Gpu::Scope scope(gpu);
    EXT_CUDA_CALL(cuMemcpyDtoHAsync_v2, to, device_pointer(from), bytes, gpu.stream(stream));
  }

  void send(Stream stream, int to_device, std::byte* to, const std::byte* from,
            size_t bytes) override {
    Gpu& gpu = gpus_[stream.device];
    const Gpu::Scope scope(gpu);
    gpu.send(stream, gpus_[to_device], device_pointer(to), device_pointer(from), bytes);
  }

  void* native_handle(Stream stream) override {
    Gpu& gpu = gpus_[stream.device];
    const Gpu::Scope scope(gpu);
    return gpu.stream(stream);
  }

  Author launch(Stream stream, const Job& job, std::unique_ptr<Prepared>& prepared) override {
    Gpu& gpu = gpus_[stream.device];
    const Gpu::Scope scope(gpu);
    Queue queue(gpu, stream, prepared);
    if (job.is_sequence()) {
      queue.start_generated(job, sequence_launch(job, queue.generated(job).spare_shared_bytes));
      return Author::Us;
    }
    const BoundKernel& bound = job.steps[0];
    return std::visit(
        [&]<class Work>(const Work& kind) {
          if constexpr (std::is_void_v<decltype(run(queue, bound, kind))>) {
            run(queue, bound, kind);
            const bool calls_cublas =
                std::is_same_v<Work, Convolution> || std::is_base_of_v<Attention, Work>;
            return calls_cublas ? Author::Library : Author::Us;
          } else {
            return run(queue, bound, kind);
          }
        },
        bound.kernel->kind);
  }

  size_t scratch_bytes(const BoundKernel& bound) const override {
    return std::visit([&](const auto& kind) { return scratch_bytes_for(bound, kind); },
                      bound.kernel->kind);
  }

  int64_t rows_in_flight(const Job& sequence) const override {
    const RowDivision division(sequence);
    return std::min(sequence.rows, division.blocks * division.rows_at_a_time);
  }

  bool is_idle(Stream stream) override {
    Gpu& gpu = gpus_[stream.device];
    const Gpu::Scope scope(gpu);
    return is_ready(driver().cuStreamQuery(gpu.stream(stream)), "cuStreamQuery");
  }

  void synchronize(Stream stream) override {
    Gpu& gpu = gpus_[stream.device];
    const Gpu::Scope scope(gpu);
    EXT_CUDA_CALL(cuStreamSynchronize, gpu.stream(stream));
  }

  void synchronize_device(int device) override {
    const Gpu::Scope scope(gpus_[device]);
    check(driver().cuCtxSynchronize(), "cuCtxSynchronize");
  }

  std::unique_ptr<Event> create_event(int device, bool timing) override {
    return std::make_unique<CudaEvent>(gpus_, device, timing);
  }

 private:
  std::deque<Gpu> gpus_;
};

}  // namespace

std::unique_ptr<Target> create_target() { return std::make_unique<CudaTarget>(); }

}  // namespace ext::cuda
