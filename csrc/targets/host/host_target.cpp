// Work is done by the time a call returns, so streams and events have nothing to wait for.
#include "targets/host/host_target.h"

#include <ATen/Version.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdlib>
#include <cstring>

#include "targets/host/jit/code_cache.h"
#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/simd/bag_kernels.h"
#include "targets/host/simd/product_kernels.h"
#include "targets/host/simd/sliding_kernels.h"
#include "targets/host/simd/small_kernels.h"
#include "targets/host/simd/tile_kernels.h"
#include "targets/host/system_memory.h"
#include "targets/host/tiles/parallel.h"
#include "targets/support/settings.h"

namespace ext::host {
namespace {

class HostEvent final : public Event {
 public:
  void record(Stream) override { time_ = std::chrono::steady_clock::now(); }
  void block(Stream) override {}
  bool is_complete() override { return true; }
  void synchronize() override {}
  double milliseconds_since(Event& start) override {
    return std::chrono::duration<double, std::milli>(time_ - static_cast<HostEvent&>(start).time_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point time_;
};

class HostTarget final : public Target {
 public:
  std::string_view name() const override { return "host"; }
  int device_count() const override { return device_count_; }
  std::string device_name(int) override {
    return std::string("host CPU, ") + tile_kernels().instruction_set;
  }
  int64_t compilations() const override { return 0; }
  const Limits& limits() const override {
    static constexpr Limits kLimits;
    return kLimits;
  }

  MemoryInfo memory_info(int) override { return system_memory_.info(); }

  std::byte* allocate_pinned(int device, size_t bytes) override { return allocate(device, bytes); }
  void free_pinned(int device, std::byte* memory, size_t bytes) override {
    free(device, memory, bytes);
  }

  // Large blocks are mapped directly, so that freeing them gives the memory back to the system.
  std::byte* allocate(int, size_t bytes) override {
    if (!system_memory_.admits(bytes)) {
      return nullptr;
    }
    if (bytes < kHugePage) {
      return static_cast<std::byte*>(operator new(bytes, kAlignment, std::nothrow));
    }
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
      return nullptr;
    }
    madvise(memory, bytes, MADV_HUGEPAGE);
    return static_cast<std::byte*>(memory);
  }

  void free(int, std::byte* memory, size_t bytes) override {
    if (bytes < kHugePage) {
      operator delete(memory, kAlignment);
    } else {
      munmap(memory, bytes);
    }
  }

  void upload(Stream, std::byte* to, const std::byte* from, size_t bytes) override {
    parallel_for(bytes, 1, [&](int64_t begin, int64_t end) {
      std::memcpy(to + begin, from + begin, end - begin);
    });
  }

  void download(Stream stream, std::byte* to, const std::byte* from, size_t bytes) override {
    upload(stream, to, from, bytes);
  }

  Author launch(Stream, const Job& job, std::unique_ptr<Prepared>&) override {
    if (job.is_sequence()) {
      run_sequence(job);
      return Author::Us;
    }
    const BoundKernel& bound = job.steps[0];
    return std::visit(
        [&](const auto& kind) {
          if constexpr (std::is_void_v<decltype(run(bound, kind))>) {
            run(bound, kind);
            return Author::Us;
          } else {
            return run(bound, kind);
          }
        },
        bound.kernel->kind);
  }

  size_t scratch_bytes(const BoundKernel& bound) const override {
    return std::visit([&](const auto& kind) { return scratch_bytes_for(bound, kind); },
                      bound.kernel->kind);
  }

  int64_t rows_in_flight(const Job& sequence) const override {
    return host::rows_in_flight(sequence);
  }

  bool is_idle(Stream) override { return true; }
  void synchronize(Stream) override {}
  void synchronize_device(int) override {}
  std::unique_ptr<Event> create_event(int, bool) override { return std::make_unique<HostEvent>(); }

 private:
  static constexpr size_t kHugePage = size_t{2} << 20;
  static constexpr std::align_val_t kAlignment{64};

  const int device_count_ = wanted_devices();
  SystemMemory system_memory_;
};

}  // namespace

#ifdef __x86_64__
#define EXT_WIDEST(name)                               \
  (at::get_cpu_capability() == "AVX512" ? avx512::name \
   : at::get_cpu_capability() == "AVX2" ? avx2::name   \
                                        : baseline::name)
#else
#define EXT_WIDEST(name) baseline::name
#endif

const TileKernels& tile_kernels() {
  static const TileKernels& chosen = EXT_WIDEST(kTileKernels);
  return chosen;
}

const ProductKernels& product_kernels() {
  static const ProductKernels& chosen = EXT_WIDEST(kProductKernels);
  return chosen;
}

const SmallKernels& small_kernels() {
  static const SmallKernels& chosen = EXT_WIDEST(kSmallKernels);
  return chosen;
}

int wanted_devices() { return read_count("TORCH_EXT_HOST_DEVICES", Target::kMaxDevices); }

const SlidingKernels& sliding_kernels() {
  static const SlidingKernels& chosen = EXT_WIDEST(kSlidingKernels);
  return chosen;
}

const BagKernels& bag_kernels() {
  static const BagKernels& chosen = EXT_WIDEST(kBagKernels);
  return chosen;
}

std::unique_ptr<Target> create_target() {
  jit_mode();  // so that a misspelt setting is named at once
  return std::make_unique<HostTarget>();
}

}  // namespace ext::host
