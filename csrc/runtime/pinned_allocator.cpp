// Host memory that a GPU can copy to and from while the CPU goes on.
#include "engine/memory_pool.h"
#include "runtime/allocator.h"
#include "runtime/streams.h"

namespace ext::runtime {
namespace {

struct LiveBlocks {
  std::mutex mutex;
  std::map<const void*, engine::Block, std::greater<>> by_address;

  engine::Block* containing(const void* address) {
    const auto found = by_address.lower_bound(address);
    const bool is_inside = found != by_address.end() &&
                           std::less<>()(address, found->second.memory + found->second.size);
    return is_inside ? &found->second : nullptr;
  }
};

LiveBlocks& live_blocks() {
  static auto* const blocks = new LiveBlocks;
  return *blocks;
}

engine::MemoryPool& pool() {
  static auto* const instance =
      new engine::MemoryPool(engine::MemoryPool::Kind::Pinned, resolve_device(-1));
  return *instance;
}

void release(void* memory) {
  std::unique_lock lock(live_blocks().mutex);
  auto entry = live_blocks().by_address.extract(memory);
  lock.unlock();
  pool().release(std::move(entry.mapped()));
}

class PinnedAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    if (bytes == 0) {
      return {};
    }
    engine::Block block = pool().allocate(bytes, engine::MemoryPool::kNoStream);
    std::byte* memory = block.memory;
    const std::scoped_lock lock(live_blocks().mutex);
    live_blocks().by_address.emplace(memory, std::move(block));
    return {memory, memory, release, c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

c10::Allocator& pinned_allocator() {
  static auto* const instance = new PinnedAllocator;
  return *instance;
}

bool is_pinned(const void* address) {
  const std::scoped_lock lock(live_blocks().mutex);
  return live_blocks().containing(address) != nullptr;
}

bool note_pinned_use(const void* address, Stream stream) {
  const std::scoped_lock lock(live_blocks().mutex);
  engine::Block* block = live_blocks().containing(address);
  if (block != nullptr) {
    block->note_use(stream);
  }
  return block != nullptr;
}

}  // namespace ext::runtime
