// Work is done by the time a call returns, so streams and events have nothing to wait for.
#include "targets/host/host_target.h"

#include <ATen/Version.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>

#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/kernels/parallel.h"
#include "targets/host/simd/tile_kernels.h"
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
  bool convolves() const override { return true; }

  MemoryInfo memory_info(int) override {
    const size_t page = sysconf(_SC_PAGESIZE);
    return {page * sysconf(_SC_AVPHYS_PAGES), page * sysconf(_SC_PHYS_PAGES)};
  }

  std::byte* allocate_pinned(int device, size_t bytes) override { return allocate(device, bytes); }
  void free_pinned(int device, std::byte* memory, size_t bytes) override {
    free(device, memory, bytes);
  }

  // Large blocks are mapped directly, so that freeing them gives the memory back to the system.
  std::byte* allocate(int, size_t bytes) override {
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

  void launch(Stream, const Kernel& kernel, const Bindings& bindings) override {
    if (kernel.reduction) {
      kernel.reduction->is_scan ? run_scan(kernel.body, *kernel.reduction, bindings)
                                : run_reduce(kernel, *kernel.reduction, bindings);
    } else if (kernel.scatter) {
      run_scatter(kernel.body, *kernel.scatter, bindings);
    } else {
      run_map(kernel, bindings);
    }
  }

  void run(Stream, const Routine& routine, std::byte* scratch) override {
    std::visit([&](const auto& work) { run_routine(work, scratch); }, routine.work);
  }

  size_t scratch_bytes(const Kernel&) const override { return 0; }
  size_t scratch_bytes(const Routine& routine) const override {
    return std::visit([](const auto& work) { return scratch_bytes_for(work); }, routine.work);
  }

  int64_t rows_in_flight(const RowSequence& sequence) const override {
    return host::rows_in_flight(sequence);
  }

  bool is_idle(Stream) override { return true; }
  void synchronize(Stream) override {}
  void synchronize_device(int) override {}
  std::unique_ptr<Event> create_event(int, bool) override { return std::make_unique<HostEvent>(); }

 private:
  static constexpr size_t kHugePage = size_t{2} << 20;
  static constexpr std::align_val_t kAlignment{64};

  const int device_count_ = read_count("TORCH_EXT_HOST_DEVICES", kMaxDevices);
};

}  // namespace

const TileKernels& tile_kernels() {
#ifdef __x86_64__
  static const TileKernels& chosen = at::get_cpu_capability() == "AVX512" ? avx512::kTileKernels
                                     : at::get_cpu_capability() == "AVX2" ? avx2::kTileKernels
                                                                          : baseline::kTileKernels;
  return chosen;
#else
  return baseline::kTileKernels;
#endif
}

std::unique_ptr<Target> create_target() { return std::make_unique<HostTarget>(); }

}  // namespace ext::host
