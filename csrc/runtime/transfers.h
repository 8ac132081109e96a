// Moves blocks of bytes to, from and between devices. Each waits for the work that it depends on.
#pragma once

#include "engine/memory/buffer.h"

namespace ext::runtime {

struct DeviceBytes {
  engine::BufferRef buffer;
  size_t offset;
  size_t count;
  Stream stream;
};

// With `non_blocking`, it may return before the bytes have arrived. Pageable ones are read by then.
void upload(const DeviceBytes& to, const void* from, bool non_blocking);
// Likewise, but only into pinned memory.
void download(void* to, const DeviceBytes& from, bool non_blocking);
// The CPU waits for the source's work, to raise its errors; with `non_blocking` for neither device.
void relay(const DeviceBytes& to, const DeviceBytes& from, bool non_blocking);
// For the work that is queued on the stream. It flushes nothing.
void wait_for_queued(Stream stream);

}  // namespace ext::runtime
