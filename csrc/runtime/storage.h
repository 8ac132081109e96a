// Ties PyTorch's storages to the engine's buffers.
//
// A DataPtr's context is the buffer. Until the buffer has memory, the data pointer is a
// placeholder: unique, not null, and not an address that any process can map.
#pragma once

#include <c10/core/Storage.h>

#include "engine/memory/buffer.h"

namespace ext::runtime {

// With memory from the start.
c10::DataPtr allocate_now(int device, size_t bytes);
// Without memory. Call `adopt` on the storage that it is put in.
c10::DataPtr allocate_deferred(int device, size_t bytes);
// Lets the buffer replace the storage's placeholder once it has memory.
void adopt(const c10::Storage& storage);
// Gives the storage memory at the next flush, even if no operator writes to it.
void reserve(const c10::Storage& storage);

// Null for an empty storage. For memory that is not ours (from_blob, DLPack) a borrowing buffer.
engine::BufferRef buffer_of(const c10::Storage& storage);
// Null unless the pointer is one of ours.
engine::Buffer* own_buffer(const c10::DataPtr& pointer);
engine::BufferRef borrow(int device, const void* pointer, size_t bytes);

void copy_bytes(int device, engine::BufferRef to, engine::BufferRef from, size_t bytes);
void resize_storage(const c10::Storage& storage, size_t bytes);

}  // namespace ext::runtime
