// Host memory that a GPU can copy to and from while the CPU goes on.
#include <ATen/core/CachingHostAllocator.h>

#include <map>

#include "engine/memory/memory_pool.h"
#include "runtime/allocator.h"
#include "runtime/streams.h"
#include "targets/support/forks.h"

namespace ext::runtime {
namespace {

// Nothing here is ever destroyed: tensors outlive static destructors.
ForkSafeMutex blocks_mutex(LockRank::Leaf);
auto& live_blocks = *new std::map<const void*, engine::Block, std::greater<>>;

ForkSafeMutex start_mutex(LockRank::Start);
std::atomic<engine::MemoryPool*> started_pool = nullptr;

// Needs blocks_mutex.
engine::Block* block_containing(const void* address) {
  const auto found = live_blocks.lower_bound(address);
  const bool is_inside = found != live_blocks.end() &&
                         std::less<>()(address, found->second.memory + found->second.size);
  return is_inside ? &found->second : nullptr;
}

engine::MemoryPool& pool() {
  if (started_pool == nullptr) {
    const int device = resolve_device(-1);
    const std::scoped_lock lock(start_mutex);
    if (started_pool == nullptr) {
      started_pool = new engine::MemoryPool(engine::MemoryPool::Kind::Pinned, device);
    }
  }
  return *started_pool;
}

void release(void* memory) {
  std::unique_lock<std::mutex> lock(blocks_mutex);
  auto entry = live_blocks.extract(memory);
  lock.unlock();
  pool().release(std::move(entry.mapped()));
}

class PinnedAllocator final : public at::HostAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    if (bytes == 0) {
      return {};
    }
    engine::Block block = pool().allocate(bytes, engine::MemoryPool::kNoStream);
    std::byte* memory = block.memory;
    const std::scoped_lock lock(blocks_mutex);
    live_blocks.emplace(memory, std::move(block));
    return {memory, memory, release, c10::kCPU};
  }

  bool record_event(void* address, void*, c10::Stream stream) override {
    return note_pinned_use(address, from_c10(stream));
  }
  void empty_cache() override { pool().empty_cache(); }

  at::HostStats get_stats() override {
    const engine::MemoryStats ours = pool().stats();
    at::HostStats stats;
    stats.active_requests = ours.allocations;
    stats.active_bytes = ours.allocated_bytes;
    stats.allocations = ours.segments;
    stats.allocated_bytes = ours.reserved_bytes;
    stats.num_host_alloc = ours.segments.allocated;
    stats.num_host_free = ours.segments.freed;
    return stats;
  }
  void reset_accumulated_stats() override { pool().reset_accumulated_stats(); }
  void reset_peak_stats() override { pool().reset_peak_stats(); }

  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

auto& instance = *new PinnedAllocator;
// torch.accelerator.empty_host_cache() calls it without asking whether there is one.
const at::HostAllocatorRegistry<kDeviceType> pinned_registerer(&instance);

}  // namespace

c10::Allocator& pinned_allocator() { return instance; }

bool is_pinned(const void* address) {
  const std::scoped_lock lock(blocks_mutex);
  return block_containing(address) != nullptr;
}

bool note_pinned_use(const void* address, Stream stream) {
  const std::scoped_lock lock(blocks_mutex);
  engine::Block* block = block_containing(address);
  if (block != nullptr) {
    block->note_use(stream);
  }
  return block != nullptr;
}

}  // namespace ext::runtime
