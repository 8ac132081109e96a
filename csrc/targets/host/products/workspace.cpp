#include "targets/host/products/workspace.h"

#include <c10/util/Exception.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace ext::host {

// In a huge page, the blocks fall evenly on the sets of the L2 cache.
std::byte* thread_memory(size_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  thread_local std::unique_ptr<void, decltype(&std::free)> memory(nullptr, std::free);
  thread_local size_t capacity = 0;
  if (const size_t wanted = round_up(bytes, kHugePage); wanted > capacity) {
    void* larger = std::aligned_alloc(kHugePage, wanted);
    TORCH_CHECK_WITH(OutOfMemoryError, larger != nullptr,
                     "The host has no memory left for the blocks of a product");
    madvise(larger, wanted, MADV_HUGEPAGE);
    memory.reset(larger);
    capacity = wanted;
  }
  return static_cast<std::byte*>(memory.get());
}

int64_t l2_cache_bytes() {
  static const int64_t bytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 512 << 10, 2 << 20);
  return bytes;
}

}  // namespace ext::host
