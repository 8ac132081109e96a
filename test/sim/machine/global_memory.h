// The unified address space: every device's allocations, and pinned host memory.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace sim {

// Stands in for a device's ordinal as the owner of pinned memory.
inline constexpr int kHost = -1;

class Allocation {
 public:
  // A host allocation ignores `device_address`: its address is that of its bytes.
  Allocation(int owner, uint64_t device_address, uint64_t size, bool is_poisoned);

  int owner() const { return owner_; }
  uint64_t address() const { return address_; }
  uint64_t size() const { return size_; }

  bool contains(uint64_t address, uint64_t bytes) const {
    return bytes <= size_ && address - address_ <= size_ - bytes;
  }

  // The storage of a contained range that is not empty.
  uint8_t* storage(uint64_t address, uint64_t bytes) {
    const uint64_t offset = address - address_;
    const uint64_t last_chunk = (offset + bytes - 1) / kChunkBytes;
    for (uint64_t chunk = offset / kChunkBytes; chunk <= last_chunk; ++chunk) {
      if (!poisoned_[chunk]) {
        poison(chunk);
      }
    }
    return storage_.get() + offset;
  }

 private:
  // Poisoning a chunk at its first use makes the untouched part of an allocation free.
  static constexpr uint64_t kChunkBytes = 64 * 1024;

  void poison(uint64_t chunk);

  std::shared_ptr<uint8_t> storage_;
  std::vector<uint8_t> poisoned_;
  int owner_;
  uint64_t address_;
  uint64_t size_;
};

class GlobalMemory {
 public:
  // Dry memory starts as zeros, which take no room until they are written.
  explicit GlobalMemory(bool is_dry) : is_dry_(is_dry) {}

  Allocation& allocate(int owner, uint64_t size);
  void free(uint64_t address);

  // The allocation that holds `address`, or null. Queued copies share its ownership.
  std::shared_ptr<Allocation> find(uint64_t address) const;

  // Says, for a report, where an address lies relative to the allocation below it.
  std::string describe(uint64_t address) const;

  uint64_t bytes_in_use(int owner) const;

  // Device addresses lie above all that a process can map, so the host faults on them.
  static constexpr uint64_t kFirstDeviceAddress = uint64_t{1} << 52;

 private:
  std::shared_ptr<Allocation> at_or_below(uint64_t address) const;

  const bool is_dry_;
  std::map<uint64_t, std::shared_ptr<Allocation>> allocations_;
  std::map<int, uint64_t> bytes_in_use_;
  uint64_t next_device_address_ = kFirstDeviceAddress;  // Never reused: stale pointers fault.
};

}  // namespace sim
