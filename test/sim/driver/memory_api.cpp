// Allocation, copies and fills.
#include <cstring>

#include "driver/driver.h"
#include "text.h"

namespace sim {
namespace {

constexpr unsigned kHostAllocFlags = 0x7;  // PORTABLE, DEVICEMAP and WRITECOMBINED.

uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

uint64_t free_bytes(const Driver& driver) {
  return driver.settings.memory_bytes - driver.memory.bytes_in_use(current_context()->ordinal);
}

// A checked range of an allocation, for queued work.
class Range {
 public:
  Range(const Driver& driver, uint64_t address, uint64_t bytes)
      : allocation_(driver.memory.find(address)), address_(address), bytes_(bytes) {
    if (!allocation_ || !allocation_->contains(address, bytes)) {
      throw Error(Status::InvalidValue, text("out-of-bounds range of ", bytes, " bytes at ",
                                             hex(address), ", ", driver.memory.describe(address)));
    }
  }

  int owner() const { return allocation_->owner(); }
  uint8_t* storage() const { return allocation_->storage(address_, bytes_); }

 private:
  std::shared_ptr<Allocation> allocation_;
  uint64_t address_;
  uint64_t bytes_;
};

bool is_pinned(const Driver& driver, const void* host) {
  require(host != nullptr && address_of(host) < GlobalMemory::kFirstDeviceAddress,
          Status::InvalidValue, "the host pointer is null or a device pointer");
  return driver.memory.find(address_of(host)) != nullptr;
}

void enqueue_copy(Driver& driver, Stream& stream, uint64_t to, uint64_t from, size_t bytes) {
  const Range target(driver, to, bytes);
  const Range source(driver, from, bytes);
  require(to + bytes <= from || from + bytes <= to || to == from, Status::InvalidValue,
          "the ranges overlap");
  driver.enqueue(stream, [=] { std::memmove(target.storage(), source.storage(), bytes); });
}

// Freeing waits for the work that might use the memory, as it does on the real driver.
void free_allocation(Driver& driver, uint64_t address, bool on_host) {
  const std::shared_ptr<Allocation> allocation = driver.memory.find(address);
  require(
      allocation && allocation->address() == address && (allocation->owner() == kHost) == on_host,
      Status::InvalidValue, "the pointer is not the start of a live allocation of this kind");
  for (Device& device : driver.devices) {
    if (on_host || device.ordinal == allocation->owner()) {
      device.synchronize();
    }
  }
  driver.memory.free(address);
}

}  // namespace

SIM_EXPORT Status cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    uint64_t& result = output(address);
    require(bytes > 0, Status::InvalidValue, "the size is 0");
    require(bytes <= free_bytes(driver), Status::OutOfMemory);
    result = driver.memory.allocate(current_context()->ordinal, bytes).address();
  });
}

SIM_EXPORT Status cuMemFree_v2(uint64_t address) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    if (address != 0) {
      free_allocation(driver, address, false);
    }
  });
}

SIM_EXPORT Status cuMemGetInfo_v2(size_t* free, size_t* total) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    output(free) = free_bytes(driver);
    output(total) = driver.settings.memory_bytes;
  });
}

SIM_EXPORT Status cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    void*& result = output(pointer);
    require((flags & ~kHostAllocFlags) == 0, Status::InvalidValue, "unknown flags");
    result = bytes == 0 ? nullptr
                        : reinterpret_cast<void*>(driver.memory.allocate(kHost, bytes).address());
  });
}

SIM_EXPORT Status cuMemHostGetDevicePointer_v2(uint64_t* address, void* host, unsigned flags) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    require(flags == 0, Status::InvalidValue, "the flags must be 0");
    require(is_pinned(driver, host), Status::InvalidValue, "the memory is not pinned");
    output(address) = address_of(host);
  });
}

SIM_EXPORT Status cuMemFreeHost(void* pointer) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    if (pointer != nullptr) {
      free_allocation(driver, address_of(pointer), true);
    }
  });
}

SIM_EXPORT Status cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t bytes,
                                       Stream* handle) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    Stream& stream = driver.stream(handle);
    if (bytes == 0) {
      return;
    }
    if (is_pinned(driver, from)) {
      enqueue_copy(driver, stream, to, address_of(from), bytes);
      return;
    }
    // Pageable memory is staged before the call returns; only the transfer is queued.
    const Range target(driver, to, bytes);
    const auto staged = std::make_shared<std::string>(static_cast<const char*>(from), bytes);
    driver.enqueue(stream, [=] { std::memcpy(target.storage(), staged->data(), bytes); });
  });
}

SIM_EXPORT Status cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t bytes, Stream* handle) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    Stream& stream = driver.stream(handle);
    if (bytes == 0) {
      return;
    }
    if (is_pinned(driver, to)) {
      enqueue_copy(driver, stream, address_of(to), from, bytes);
      return;
    }
    // A copy to pageable memory has finished when the call returns.
    const Range source(driver, from, bytes);
    driver.enqueue(stream, [=] { std::memcpy(to, source.storage(), bytes); });
    stream.end().reach();
  });
}

SIM_EXPORT Status cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, Stream* handle) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    Stream& stream = driver.stream(handle);
    if (bytes > 0) {
      enqueue_copy(driver, stream, to, from, bytes);
    }
  });
}

SIM_EXPORT Status cuMemcpyPeerAsync(uint64_t to, const Device* to_context, uint64_t from,
                                    const Device* from_context, size_t bytes, Stream* handle) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    Stream& stream = driver.stream(handle);
    const int to_device = driver.context(to_context).ordinal;
    const int from_device = driver.context(from_context).ordinal;
    if (bytes == 0) {
      return;
    }
    require(Range(driver, to, bytes).owner() == to_device &&
                Range(driver, from, bytes).owner() == from_device,
            Status::InvalidValue, "a pointer does not belong to the context given for it");
    enqueue_copy(driver, stream, to, from, bytes);
  });
}

SIM_EXPORT Status cuMemsetD8Async(uint64_t to, unsigned char value, size_t bytes, Stream* handle) {
  return enter(__func__, Needs::Context, [&](Driver& driver) {
    Stream& stream = driver.own_stream(handle);
    if (bytes == 0) {
      return;
    }
    const Range target(driver, to, bytes);
    require(target.owner() == stream.device || target.owner() == kHost, Status::InvalidValue,
            "the memory belongs to another device");
    driver.enqueue(stream, [=] { std::memset(target.storage(), value, bytes); });
  });
}

}  // namespace sim
