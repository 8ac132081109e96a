#include "engine/memory/memory_pool.h"

#include <c10/util/Exception.h>
#include <unistd.h>

#include <algorithm>

#include "engine/memory/free_lists.h"
#include "targets/discrete.h"
#include "targets/support/forks.h"
#include "targets/support/settings.h"

namespace ext::engine {
namespace {

constexpr size_t kGranule = 512;
constexpr size_t kRoomForEachSpareByte = 8;
constexpr size_t kCacheAllowance = size_t{256} << 20;

size_t physical_memory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

}  // namespace

// A driver's allocation is slow, and its release waits for the GPU. The host's are neither.
bool splits_blocks() {
  const int choice = read_choice("TORCH_EXT_POOL", {"auto", "split", "whole"});
  return choice == 0 ? discrete_target() != nullptr : choice == 1;
}

void Block::note_use(Stream stream) {
  if (stream != home && std::ranges::find(other_streams, stream) == other_streams.end()) {
    other_streams.push_back(stream);
  }
}

MemoryPool::MemoryPool(Kind kind, int device)
    : pinned_(kind == Kind::Pinned),
      device_(device),
      total_(pinned_ ? physical_memory() : target().memory_info(device).total),
      limit_(total_),
      cached_(std::make_unique<FreeLists>(splits_blocks())) {
  hold_across_fork(mutex_, LockRank::Pool);
}

MemoryPool::~MemoryPool() = default;

Block MemoryPool::allocate(size_t bytes, Stream stream) {
  const std::scoped_lock lock(mutex_);
  if (!has_room_for(bytes)) {
    fail(bytes);
  }
  reclaim_quarantined(/*wait=*/false);

  Block block;
  block.size = round_up(bytes, kGranule);
  block.home = stream;
  block.piece = find_piece(block.size, stream);
  if (block.piece == nullptr) {
    fail(bytes);
  }
  block.memory = block.piece->memory;
  if (block.piece->bin.stream != stream.id) {
    block.home.id = block.piece->bin.stream;
    block.note_use(stream);
  }
  most_in_use_ = std::max(most_in_use_, in_use_ += block.piece->capacity);
  stats_.allocations.increase(1);
  stats_.allocated_bytes.increase(block.size);
  report(block, static_cast<int64_t>(block.size));
  return block;
}

void MemoryPool::release(Block block) {
  const std::scoped_lock lock(mutex_);
  in_use_ -= block.piece->capacity;
  stats_.allocations.decrease(1);
  stats_.allocated_bytes.decrease(block.size);
  report(block, -static_cast<int64_t>(block.size));
  if (block.other_streams.empty()) {
    cached_->put(block.piece);
    return;
  }
  try {
    quarantined_.push_back({std::move(block), {}});
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a deleter must not throw
  }
}

void MemoryPool::empty_cache() {
  const std::scoped_lock lock(mutex_);
  free_cached();
  most_in_use_ = in_use_;
}

bool MemoryPool::has_room_for(size_t bytes) const {
  const size_t limit = limit_;
  return bytes <= limit && in_use_ <= limit - bytes;
}

void MemoryPool::throw_out_of_memory(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  fail(bytes);
}

void MemoryPool::set_fraction(double fraction) {
  TORCH_CHECK_VALUE(fraction >= 0 && fraction <= 1,
                    "The memory fraction must be between 0 and 1, but is ", fraction);
  limit_ = static_cast<size_t>(fraction * static_cast<double>(total_));
}

double MemoryPool::fraction() const {
  return static_cast<double>(limit_) / static_cast<double>(total_);
}

MemoryStats MemoryPool::stats() {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

void MemoryPool::reset_peak_stats() {
  const std::scoped_lock lock(mutex_);
  for (auto* stat :
       {&stats_.allocations, &stats_.allocated_bytes, &stats_.segments, &stats_.reserved_bytes}) {
    stat->reset_peak();
  }
}

void MemoryPool::reset_accumulated_stats() {
  const std::scoped_lock lock(mutex_);
  for (auto* stat :
       {&stats_.allocations, &stats_.allocated_bytes, &stats_.segments, &stats_.reserved_bytes}) {
    stat->reset_accumulated();
  }
  stats_.retries = 0;
  stats_.failures = 0;
}

Piece* MemoryPool::find_piece(size_t size, Stream stream) {
  const Bin bin = cached_->bin_for(size, stream.id);
  if (Piece* piece = cached_->take(bin, size)) {
    return piece;
  }
  // Ever-changing sizes would otherwise fill the machine with blocks that fit nothing.
  if (static_cast<size_t>(stats_.reserved_bytes.current) > 2 * most_in_use_ + kCacheAllowance) {
    free_cached();
  }
  if (Piece* piece = obtain(size, stream)) {
    return piece;
  }
  ++stats_.retries;
  free_cached();
  if (Piece* piece = obtain(size, stream); piece != nullptr || !cached_->splits()) {
    return piece;
  }
  // What is left are gaps between blocks. Once the device is idle, they may serve any stream.
  if (!pinned_) {
    target().synchronize_device(device_);
  }
  return cached_->take_from_any_bin(size);
}

Piece* MemoryPool::obtain(size_t size, Stream stream) {
  const Bin bin = cached_->bin_for(size, stream.id);
  std::unique_ptr<Piece> segment = Piece::create(bin);
  const auto reserved = static_cast<size_t>(stats_.reserved_bytes.current);
  const auto ask_for = [&](size_t capacity) {
    if (reserved + capacity <= limit_) {
      segment->capacity = capacity;
      segment->memory = pinned_ ? target().allocate_pinned(device_, capacity)
                                : target().allocate(device_, capacity);
    }
    return segment->memory != nullptr;
  };
  // The spare part of a segment in use cannot be given back, so it must not be memory that is
  // short.
  const auto can_spare = [&](size_t bytes) {
    const size_t wanted = bytes * kRoomForEachSpareByte;
    return reserved + wanted <= limit_ && (pinned_ || wanted <= target().memory_info(device_).free);
  };
  const size_t least = FreeLists::least_segment(size);
  const size_t best = cached_->best_segment(size, reserved);
  if (!(best > least && can_spare(best - least) && ask_for(best)) && !ask_for(least)) {
    return nullptr;
  }
  stats_.segments.increase(1);
  stats_.reserved_bytes.increase(segment->capacity);
  cached_->put(segment.release());
  return cached_->take(bin, size);
}

// For the profiler's `profile_memory`.
void MemoryPool::report(const Block& block, int64_t bytes) const {
  if (!pinned_) {
    c10::reportMemoryUsageToProfiler(block.memory, bytes, stats_.allocated_bytes.current,
                                     stats_.reserved_bytes.current,
                                     {c10::kPrivateUse1, static_cast<c10::DeviceIndex>(device_)});
  }
}

void MemoryPool::reclaim_quarantined(bool wait) {
  for (size_t i = quarantined_.size(); i-- > 0;) {
    auto& [block, events] = quarantined_[i];
    while (!block.other_streams.empty()) {
      auto event = target().create_event(block.other_streams.back().device, /*timing=*/false);
      event->record(block.other_streams.back());
      events.push_back(std::move(event));
      block.other_streams.pop_back();
    }
    if (wait) {
      std::ranges::for_each(events, &Event::synchronize);
    }
    if (std::ranges::all_of(events, &Event::is_complete)) {
      cached_->put(block.piece);
      quarantined_.erase(quarantined_.begin() + i);
    }
  }
}

void MemoryPool::free_cached() {
  reclaim_quarantined(/*wait=*/true);
  if (!pinned_ && cached_->free_segment() != nullptr) {
    target().synchronize_device(device_);
  }
  while (Piece* segment = cached_->free_segment()) {
    pinned_ ? target().free_pinned(device_, segment->memory, segment->capacity)
            : target().free(device_, segment->memory, segment->capacity);
    stats_.segments.decrease(1);
    stats_.reserved_bytes.decrease(segment->capacity);
    cached_->forget(segment);
  }
}

void MemoryPool::fail(size_t bytes) {
  using c10::CachingAllocator::format_size;
  ++stats_.failures;
  const std::string elsewhere =
      pinned_
          ? ""
          : c10::str(" The device has ", format_size(target().memory_info(device_).free), " free.");
  C10_THROW_ERROR(OutOfMemoryError,
                  c10::str(pinned_ ? "Pinned memory" : c10::str("ext:", device_),
                           " is out of memory. Tried to allocate ", format_size(bytes), ", with ",
                           format_size(stats_.allocated_bytes.current), " in use and ",
                           format_size(stats_.reserved_bytes.current), " reserved, of the ",
                           format_size(limit_), " that this process may use.", elsewhere,
                           " Delete the tensors that are no longer needed."));
}

}  // namespace ext::engine
