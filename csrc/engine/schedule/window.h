// The work that a device has accepted but not yet launched.
#pragma once

#include <mutex>
#include <vector>

#include "engine/schedule/fault_tracker.h"
#include "engine/schedule/planner.h"
#include "engine/schedule/trace.h"

namespace ext::engine {

// It is flushed when memory is needed or read, when it is full, and when work arrives for another
// stream or mode of denormals than it holds work for. Once enough work is waiting, its older part
// runs, unless that would have to be compiled.
//
// It holds buffers, never tensors or storages, or nothing would die. Nothing under its lock takes
// Python's. If a flush throws, the work that has not run stays for the next one.
class Window {
 public:
  enum class Use { Read, Write, Replace };

  Window(MemoryPool& pool, int device);

  void record(Node&& node, Stream stream);
  // The buffer gets memory at the next flush if it is still alive, even if nothing wrote to it.
  void reserve(BufferRef buffer, Stream stream);
  void flush();

  // Flushes, and returns the buffer's memory for use on the stream. Work that finds no memory is an
  // error here only if this use must come after it.
  std::byte* memory_of(Buffer& buffer, Stream stream, Use use = Use::Write);
  // Likewise for a write, but it flushes only if it must: if pending work uses the buffer, or holds
  // memory that this could have had.
  std::byte* memory_ahead_of_pending(Buffer& buffer, Stream stream, Use use);
  // Flushes, and never again defers work on the buffer.
  void share(Buffer& buffer, Stream stream);
  // Throws an error in the data that is owed to this thread, if a kernel has found one by now.
  void raise_faults();

 private:
  // These need mutex_.
  void make_room_for(Stream stream);
  void make_room_for_doubts();
  bool may_go_first(const Buffer& buffer) const;
  void note_effort(const Node& node);
  void append(Node&& node);

  void inline_fills(Node& node) const;
  void note_fills(const Node& node) const;
  void run_pending(Ending ending);
  void run_needed_for(const Buffer& buffer, Use use);
  void run_nodes(Ending ending);
  void run_in_little_memory(Ending ending);
  void run_to_a_seam();
  void run_early(size_t count, Ending ending = Ending::EnoughWork);
  void run_first(size_t count, Ending ending);
  void launch_unfinished();
  void take_back_unfinished();

  MemoryPool& pool_;
  std::mutex mutex_;  // guards the rest, and the state of this device's buffers
  FaultTracker faults_;
  Stream stream_;
  bool flushes_denormals_ = false;
  // The planner's, left by a flush that threw. They come before the nodes.
  std::span<Launch> unfinished_;
  std::vector<Node> nodes_;
  std::vector<BufferRef> reserved_;
  Planner planner_;
  int calls_ = 0;         // that have recorded work since the last flush
  int64_t effort_ = 0;    // of the nodes that take whole arrays, since work last ran
  double additions_ = 0;  // likewise, of the other nodes
  double additions_to_review_ = 0;
  uint64_t all_calls_ = 0;
  uint64_t epoch_ = 1;          // counts flushes
  bool has_leftovers_ = false;  // of a flush that threw
};

// Whether work is deferred at all; TORCH_EXT_FUSION at first. Returns the earlier setting.
bool set_fusion(bool enabled);

}  // namespace ext::engine
