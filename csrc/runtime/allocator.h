// c10's allocator interfaces over the engine's memory pools.
#pragma once

#include <c10/core/CachingDeviceAllocator.h>

#include "targets/target.h"

namespace ext::runtime {

c10::DeviceAllocator& allocator();
c10::Allocator& pinned_allocator();

// Whether the address lies in memory from pinned_allocator().
bool is_pinned(const void* address);
// Keeps pinned memory from being reused until the work queued on the stream so far has run.
// Returns false, and does nothing, if the address is not pinned.
bool note_pinned_use(const void* address, Stream stream);

}  // namespace ext::runtime
