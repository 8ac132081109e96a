// What the engine needs from a piece of hardware.
#pragma once

#include <memory>
#include <string>

#include "targets/ir/kernel.h"

namespace ext {

// Each device has a fixed set of streams. 0 is the default one, then come a pool of normal and a
// pool of high priority.
struct Stream {
  static constexpr int kPoolSize = 32;
  static constexpr int kCount = 1 + 2 * kPoolSize;

  int device = 0;
  int id = 0;

  bool is_high_priority() const { return id > kPoolSize; }
  bool operator==(const Stream&) const = default;
};

class Event {
 public:
  virtual ~Event() = default;

  virtual void record(Stream stream) = 0;
  // Makes later work on the stream wait for this event.
  virtual void block(Stream stream) = 0;
  virtual bool is_complete() = 0;
  virtual void synchronize() = 0;
  virtual double milliseconds_since(Event& start) = 0;
};

struct Routine;
struct RowSequence;

struct MemoryInfo {
  size_t free;
  size_t total;
};

// Every member can be called from any thread.
class Target {
 public:
  static constexpr int kMaxDevices = 64;

  virtual ~Target() = default;

  virtual std::string_view name() const = 0;
  virtual int device_count() const = 0;
  virtual std::string device_name(int device) = 0;
  virtual MemoryInfo memory_info(int device) = 0;
  virtual int64_t compilations() const = 0;
  // Whether it has a routine for convolutions, which are otherwise gathers and matrix products.
  virtual bool convolves() const { return false; }

  // Null when memory has run out.
  virtual std::byte* allocate(int device, size_t bytes) = 0;
  // Host memory that every device can reach, obtained through one that is in use anyway.
  virtual std::byte* allocate_pinned(int device, size_t bytes) = 0;
  // No queued work may still use the memory.
  virtual void free(int device, std::byte* memory, size_t bytes) = 0;
  virtual void free_pinned(int device, std::byte* memory, size_t bytes) = 0;

  // The device memory that the work needs while it runs.
  virtual size_t scratch_bytes(const Kernel& kernel) const = 0;
  virtual size_t scratch_bytes(const Routine& routine) const = 0;
  virtual int64_t rows_in_flight(const RowSequence& sequence) const = 0;

  // Hears of a new plan's kernels before the first is launched. Their bindings have no memory yet.
  virtual void prepare(int /*device*/, std::span<const PlannedKernel> /*kernels*/) {}

  // These queue work on the stream and may return before it has run.
  virtual void upload(Stream stream, std::byte* to, const std::byte* from, size_t bytes) = 0;
  virtual void download(Stream stream, std::byte* to, const std::byte* from, size_t bytes) = 0;
  virtual void launch(Stream stream, const Kernel& kernel, const Bindings& bindings) = 0;
  virtual void run(Stream stream, const Routine& routine, std::byte* scratch) = 0;

  virtual bool is_idle(Stream stream) = 0;
  virtual void synchronize(Stream stream) = 0;
  virtual void synchronize_device(int device) = 0;
  virtual std::unique_ptr<Event> create_event(int device, bool timing) = 0;
};

// The process's one target, chosen by the first call and never destroyed.
Target& target();
bool is_target_chosen();
std::string why_this_target();

}  // namespace ext
