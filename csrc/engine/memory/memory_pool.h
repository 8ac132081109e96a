// The caching allocator.
#pragma once

#include <c10/core/Allocator.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "targets/target.h"

namespace ext::engine {

class FreeLists;
struct Piece;

struct Block {
  std::byte* memory = nullptr;
  size_t size = 0;  // as asked for, rounded up to the pool's granule
  Stream home;      // work queued here may reuse the block as soon as it is released
  c10::SmallVector<Stream, 1> other_streams;  // their queued work must end before any reuse
  Piece* piece = nullptr;

  void note_use(Stream stream);
};

struct MemoryStats {
  c10::CachingAllocator::Stat allocations;
  c10::CachingAllocator::Stat allocated_bytes;
  c10::CachingAllocator::Stat segments;
  c10::CachingAllocator::Stat reserved_bytes;
  int64_t retries = 0;
  int64_t failures = 0;
};

class MemoryPool {
 public:
  // The home of pinned blocks. The CPU writes them at once, so every stream counts as another.
  static constexpr Stream kNoStream{-1, 0};

  enum class Kind { Device, Pinned };

  MemoryPool(Kind kind, int device);
  ~MemoryPool();

  Block allocate(size_t bytes, Stream stream);
  // Calls nothing in the target, so it is safe in a deleter.
  void release(Block block);
  void empty_cache();

  // Whether the limit leaves room for so many more bytes. Takes no lock.
  bool has_room_for(size_t bytes) const;
  [[noreturn]] void throw_out_of_memory(size_t bytes);
  void set_fraction(double fraction);
  double fraction() const;

  MemoryStats stats();
  void reset_peak_stats();
  void reset_accumulated_stats();

 private:
  struct Quarantined {
    Block block;
    std::vector<std::unique_ptr<Event>> events;
  };

  // These need mutex_.
  Piece* find_piece(size_t size, Stream stream);
  Piece* obtain(size_t size, Stream stream);
  void report(const Block& block, int64_t bytes) const;
  void reclaim_quarantined(bool wait);
  void free_cached();
  [[noreturn]] void fail(size_t bytes);

  const bool pinned_;
  const int device_;
  const size_t total_;
  std::atomic<size_t> limit_;
  std::atomic<size_t> in_use_ = 0;  // the capacity of blocks that are handed out

  std::mutex mutex_;  // guards the rest
  const std::unique_ptr<FreeLists> cached_;
  std::vector<Quarantined> quarantined_;
  size_t most_in_use_ = 0;
  MemoryStats stats_;
};

// Whether pools cut blocks out of larger segments; TORCH_EXT_POOL.
bool splits_blocks();

}  // namespace ext::engine
