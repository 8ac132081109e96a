#include "machine/global_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "machine/limits.h"
#include "status.h"
#include "text.h"

namespace sim {
namespace {

constexpr uint64_t kAlignment = 512;

// Keeps an access that overruns one allocation from landing in the next.
constexpr uint64_t kGapBytes = uint64_t{1} << 32;

uint64_t aligned(uint64_t size) { return (size + kAlignment - 1) / kAlignment * kAlignment; }

std::shared_ptr<uint8_t> new_storage(uint64_t size) {
  void* storage = nullptr;
  require(posix_memalign(&storage, kAlignment, size) == 0, Status::OutOfMemory);
  return {static_cast<uint8_t*>(storage), std::free};
}

std::shared_ptr<uint8_t> new_zeros(uint64_t size) {
  void* zeros = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(zeros != MAP_FAILED, Status::OutOfMemory);
  return {static_cast<uint8_t*>(zeros), [size](uint8_t* storage) { munmap(storage, size); }};
}

}  // namespace

Allocation::Allocation(int owner, uint64_t device_address, uint64_t size, bool is_poisoned)
    : storage_(is_poisoned ? new_storage(size) : new_zeros(size)),
      poisoned_(size / kChunkBytes + 1, !is_poisoned),
      owner_(owner),
      address_(owner == kHost ? reinterpret_cast<uint64_t>(storage_.get()) : device_address),
      size_(size) {
  if (owner == kHost) {
    storage(address_, size);  // The host will not announce its first use.
  }
}

void Allocation::poison(uint64_t chunk) {
  const uint64_t offset = chunk * kChunkBytes;
  std::memset(storage_.get() + offset, kPoisonByte, std::min(kChunkBytes, size_ - offset));
  poisoned_[chunk] = true;
}

Allocation& GlobalMemory::allocate(int owner, uint64_t size) {
  const auto allocation = std::make_shared<Allocation>(owner, next_device_address_, size, !is_dry_);
  next_device_address_ += aligned(size) + kGapBytes;
  allocations_.emplace(allocation->address(), allocation);
  bytes_in_use_[owner] += size;
  return *allocation;
}

void GlobalMemory::free(uint64_t address) {
  const Allocation& allocation = *allocations_.at(address);
  bytes_in_use_[allocation.owner()] -= allocation.size();
  allocations_.erase(address);
}

std::shared_ptr<Allocation> GlobalMemory::find(uint64_t address) const {
  const std::shared_ptr<Allocation> allocation = at_or_below(address);
  return allocation && allocation->contains(address, 1) ? allocation : nullptr;
}

std::string GlobalMemory::describe(uint64_t address) const {
  const std::shared_ptr<Allocation> below = at_or_below(address);
  if (!below || address - below->address() > below->size() + kGapBytes / 2) {
    return "in no allocation";
  }
  const std::string owner = below->owner() == kHost ? "the host" : text("device ", below->owner());
  return text("at offset ", address - below->address(), " of an allocation of ", below->size(),
              " bytes on ", owner);
}

uint64_t GlobalMemory::bytes_in_use(int owner) const {
  const auto entry = bytes_in_use_.find(owner);
  return entry == bytes_in_use_.end() ? 0 : entry->second;
}

std::shared_ptr<Allocation> GlobalMemory::at_or_below(uint64_t address) const {
  const auto above = allocations_.upper_bound(address);
  return above == allocations_.begin() ? nullptr : std::prev(above)->second;
}

}  // namespace sim
