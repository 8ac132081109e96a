// The engine's handle on the memory behind one storage.
#pragma once

#include <c10/util/intrusive_ptr.h>

#include <atomic>
#include <memory>

#include "engine/memory/memory_pool.h"

namespace ext::engine {

struct Doubt;
using DoubtRef = std::shared_ptr<Doubt>;

// A buffer can be created without memory. It gets some when a kernel first needs it, which is
// never if its value only passes from one fused operator to the next.
//
// Its storage holds one reference and each recorded node another. Apart from `is_dead`, all state
// belongs to the window's lock.
class Buffer : public c10::intrusive_ptr_target {
 public:
  Buffer(MemoryPool& pool, size_t bytes) : pool_(&pool), bytes_(bytes) {}
  // Memory that someone else owns.
  Buffer(std::byte* memory, size_t bytes);
  ~Buffer() override;

  size_t bytes() const { return bytes_; }
  std::byte* memory() const { return block_.memory; }
  bool has_memory() const { return block_.memory != nullptr; }

  // Allocates if needed, and keeps the memory from being reused before the stream is done with it.
  std::byte* use_on(Stream stream);
  bool can_give_memory_to(const Buffer& heir, Stream stream) const;
  void give_memory_to(Buffer& heir);

  // The storage is gone, so only recorded work can still read this buffer.
  void mark_dead() { dead_.store(true, std::memory_order_release); }
  bool is_dead() const { return dead_.load(std::memory_order_acquire); }

  // Code that we cannot see may use the memory, so work on it is never deferred.
  void mark_shared() { shared_ = true; }
  bool is_shared() const { return shared_; }

  // Set while the latest recorded write gave every element the same value.
  struct Fill {
    uint64_t window_epoch = 0;
    DType dtype{};
    uint64_t bits = 0;
  } fill;

  // The fault tracker's.
  struct History {
    uint64_t first_call = 0;  // that wrote to it
    DoubtRef made;            // about what that call wrote
    DoubtRef updated;         // about what later ones did
  } history;

  // Set when a flush begins. A buffer can die on another thread at any time, and a plan must rest
  // on one reading of that.
  struct Planning {
    size_t slot = 0;            // among the window's buffers
    bool is_temporary = false;  // it was dead
    bool is_fresh = false;      // it had no memory
  } planning;

 protected:
  virtual void on_memory() {}

 private:
  MemoryPool* pool_ = nullptr;
  size_t bytes_;
  Block block_;
  std::atomic<bool> dead_ = false;
  bool shared_ = false;
};

using BufferRef = c10::intrusive_ptr<Buffer>;

}  // namespace ext::engine
