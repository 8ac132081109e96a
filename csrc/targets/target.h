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

// How much the planner may put into one launch. On the host they keep a kernel's tiles in the L1
// cache, and a sequence's rows in the L2. On a GPU the first four bound compile time and a thread's
// registers, and the next two a kernel's arguments and shared memory.
struct Limits {
  size_t instructions = 256;
  size_t streams = 16;  // distinct arrays that a kernel reads or writes
  // How many of a reduction's Folding::kMaxFolds places these take up.
  int weight_of_indexed_fold = 2;
  int weight_of_complex128_fold = 4;

  // Of a row sequence, in which one worker takes a whole row.
  size_t steps = 6;
  int reductions = 4;
  int64_t longest_row = 1 << 17;
  int64_t long_row = (1 << 14) - 4;  // above it, there must be enough rows
  int64_t enough_rows = 64;          // to keep all workers busy
  // With fewer, a reduction alone would add long rows in another order.
  int64_t rows_to_keep_order = 1;

  // And how much elementwise work may wait: some tenths of a second.
  double pending_additions = 0x1p33;

  // Whether a Solver's routine may be LeastSquares.
  bool has_least_squares = true;
  // Whether a few gathers for each element are quicker than a scatter whose entries can meet.
  bool prefers_gathers = false;

  // Whether a Sort makes its keys while it reads, which spares a copy of them.
  bool sorts_elements = false;
  // Whether a Sort can list the set elements of a mask, quicker than a scan and a scatter do.
  bool compacts_masks = true;
  // Whether a new program must wait for a compiler, so that it pays to meet few, and many at once.
  bool compiles_kernels = false;
  // What a launch's operations may cost together if each kind counts once, as it is compiled once.
  int cost_of_distinct_ops = 1 << 30;
};

// What a target keeps from one run of a planned launch to the next.
struct Prepared {
  virtual ~Prepared() = default;
};

// Whose code did a launch's arithmetic.
enum class Author { Us, Library };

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
  virtual const Limits& limits() const = 0;

  // Null when memory has run out.
  virtual std::byte* allocate(int device, size_t bytes) = 0;
  // Host memory that every device can reach, obtained through one that is in use anyway.
  virtual std::byte* allocate_pinned(int device, size_t bytes) = 0;
  // No queued work may still use the memory.
  virtual void free(int device, std::byte* memory, size_t bytes) = 0;
  virtual void free_pinned(int device, std::byte* memory, size_t bytes) = 0;

  // The device memory that the kernel needs while it runs. Its buffers are bound.
  virtual size_t scratch_bytes(const BoundKernel& kernel) const = 0;
  virtual int64_t rows_in_flight(const Job& sequence) const = 0;

  // Hears of a new plan's jobs before the first is launched. Their bindings have no memory yet.
  // Returns whether some have still to be compiled.
  virtual bool prepare(int /*device*/, std::span<const Job> /*jobs*/) { return false; }

  // These queue work on the stream and may return before it has run.
  virtual void upload(Stream stream, std::byte* to, const std::byte* from, size_t bytes) = 0;
  virtual void download(Stream stream, std::byte* to, const std::byte* from, size_t bytes) = 0;
  // `prepared` is null at first. It only returns with jobs that differ in constants and addresses.
  virtual Author launch(Stream stream, const Job& job, std::unique_ptr<Prepared>& prepared) = 0;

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
