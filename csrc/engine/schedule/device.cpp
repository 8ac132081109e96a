#include "engine/schedule/device.h"

#include <c10/util/Exception.h>

#include "engine/graph/call.h"
#include "targets/support/forks.h"
#include "targets/support/reclaim.h"

namespace ext::engine {
namespace {

// Never destroyed: tensors outlive static destructors.
std::array<std::atomic<Device*>, Target::kMaxDevices> devices;
ForkSafeMutex start_mutex(LockRank::Start);
thread_local RecordObserver* record_observer = nullptr;

[[maybe_unused]] const bool can_reclaim = [] {
  free_cached_memory = [](int index) { device(index).pool.empty_cache(); };
  return true;
}();

}  // namespace

Device::Device(int index)
    : index_(index), pool(MemoryPool::Kind::Device, index), window(pool, index) {}

void Device::synchronize() {
  const engine::Call call("synchronize");
  window.flush();
  target().synchronize_device(index_);
  window.raise_faults();
}

void Device::synchronize(Stream stream) {
  const engine::Call call("synchronize");
  window.flush();
  target().synchronize(stream);
  window.raise_faults();
}

RecordObserver::RecordObserver() { record_observer = this; }

RecordObserver::~RecordObserver() { record_observer = nullptr; }

bool RecordObserver::exists() { return record_observer != nullptr; }

void RecordObserver::note_direct_use() {
  if (record_observer != nullptr) {
    record_observer->has_seen_all_ = false;
  }
}

Device& device(int index) {
  if (!is_started(index)) {
    check_device_index(index);
    const std::scoped_lock lock(start_mutex);
    if (!is_started(index)) {
      devices[index] = new Device(index);
    }
  }
  return *devices[index];
}

void record(Node&& node, Stream stream) {
  if (node.kernel.numel != 0) {
    if (record_observer != nullptr) {
      record_observer->observe(node, stream);
    }
    device(stream.device).window.record(std::move(node), stream);
  }
}

bool has_least_squares() { return target().limits().has_least_squares; }

bool prefers_gathers() { return target().limits().prefers_gathers; }

bool sorts_elements() { return target().limits().sorts_elements; }

bool compacts_masks() { return target().limits().compacts_masks; }

bool is_started(int index) {
  return index >= 0 && index < Target::kMaxDevices && devices[index] != nullptr;
}

void check_device_index(int index) {
  const int count = target().device_count();
  TORCH_CHECK(index >= 0 && index < count, "There is no device ext:", index, ". The ",
              target().name(), " target has ", count, count == 1 ? " device." : " devices.");
}

void flush_all_devices(const char* asker) {
  const Call call(asker);
  for (Device* started : devices) {
    if (started != nullptr) {
      started->window.flush();
    }
  }
}

}  // namespace ext::engine
