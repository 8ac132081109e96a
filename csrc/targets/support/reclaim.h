// How a target gets back memory that the engine only caches. A driver needs some of its own, to
// load a kernel for instance.
#pragma once

#include <c10/util/Exception.h>

namespace ext {

// Set by the engine when the library loads. It must not be called from Target::allocate or free.
inline void (*free_cached_memory)(int device) = nullptr;

// For a call that has no effect if it runs out of memory.
auto with_room_on(int device, const auto& call) {
  try {
    return call();
  } catch (const c10::OutOfMemoryError&) {
    free_cached_memory(device);
    return call();
  }
}

}  // namespace ext
