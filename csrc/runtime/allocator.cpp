#include "runtime/allocator.h"

#include "engine/graph/call.h"
#include "engine/schedule/device.h"
#include "runtime/storage.h"
#include "runtime/streams.h"

namespace ext::runtime {
namespace {

// Memory figures would mislead while work is still deferred. They are wanted most when memory has
// run out, so that error is left to the next read.
engine::MemoryPool& flushed_pool(int index) {
  const engine::Call call("a memory figure");
  engine::Device& device = engine::device(resolve_device(index));
  try {
    device.window.flush();
  } catch (const c10::OutOfMemoryError&) {  // NOLINT(bugprone-empty-catch)
  }
  return device.pool;
}

class DeviceAllocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override { return allocate_now(current_device(), bytes); }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    const int device = current_device();
    copy_bytes(device, borrow(device, to, bytes), borrow(device, from, bytes), bytes);
  }

  bool initialized() override { return is_target_chosen(); }

  void emptyCache(c10::MempoolId_t) override {
    for (int index = 0; index < Target::kMaxDevices; ++index) {
      if (engine::is_started(index)) {
        flushed_pool(index).empty_cache();
      }
    }
  }

  void recordStream(const c10::DataPtr& pointer, c10::Stream stream) override {
    if (engine::Buffer* buffer = own_buffer(pointer)) {
      engine::device(pointer.device().index()).window.memory_of(*buffer, from_c10(stream));
    }
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override {
    constexpr auto kAll = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    const engine::MemoryStats ours = flushed_pool(device).stats();
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocation[kAll] = stats.active[kAll] = ours.allocations;
    stats.allocated_bytes[kAll] = stats.active_bytes[kAll] = stats.requested_bytes[kAll] =
        ours.allocated_bytes;
    stats.segment[kAll] = ours.segments;
    stats.reserved_bytes[kAll] = ours.reserved_bytes;
    stats.num_device_alloc = ours.segments.allocated;
    stats.num_device_free = ours.segments.freed;
    stats.num_alloc_retries = ours.retries;
    stats.num_ooms = ours.failures;
    return stats;
  }

  void resetAccumulatedStats(c10::DeviceIndex device) override {
    flushed_pool(device).reset_accumulated_stats();
  }
  void resetPeakStats(c10::DeviceIndex device) override { flushed_pool(device).reset_peak_stats(); }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex device) override {
    const MemoryInfo info = target().memory_info(resolve_device(device));
    return {info.free, info.total};
  }
};

const c10::AllocatorRegisterer<kDeviceType> registerer(&allocator());

}  // namespace

c10::DeviceAllocator& allocator() {
  // Leaked: tensors outlive static destructors.
  static auto* const instance = new DeviceAllocator;
  return *instance;
}

}  // namespace ext::runtime
