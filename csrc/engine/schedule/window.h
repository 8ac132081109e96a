// The work that a device has accepted but not yet launched.
#pragma once

#include <mutex>
#include <vector>

#include "engine/schedule/planner.h"
#include "engine/schedule/trace.h"

namespace ext::engine {

// It is flushed when memory is needed or read, when it is full, and when work arrives for another
// stream than the one it holds work for. Once enough work is waiting, its older part runs.
//
// It holds buffers, never tensors or storages, or nothing would die. Nothing under its lock takes
// Python's. If a flush throws, the work that has not run stays for the next one.
class Window {
 public:
  enum class Use { Read, Write };

  Window(MemoryPool& pool, uint32_t* fault);

  void record(Node&& node, Stream stream);
  // The buffer gets memory at the next flush if it is still alive, even if nothing wrote to it.
  void reserve(BufferRef buffer, Stream stream);
  void flush();

  // Flushes, and returns the buffer's memory for use on the stream. Work that finds no memory is an
  // error here only if this use must come after it.
  std::byte* memory_of(Buffer& buffer, Stream stream, Use use = Use::Write);
  // Flushes, and never again defers work on the buffer.
  void share(Buffer& buffer, Stream stream);

 private:
  // These need mutex_.
  void make_room_for(Stream stream);
  void append(Node&& node);

  void inline_fills(Node& node) const;
  void note_fills(const Node& node) const;
  void run_pending(Ending ending);
  void run_needed_for(const Buffer& buffer, Use use);
  void run_nodes(Ending ending);
  void run_older_segments();
  void run_first(size_t count, Ending ending);

  MemoryPool& pool_;
  uint32_t* const fault_;
  std::mutex mutex_;  // guards the rest, and the state of this device's buffers
  Stream stream_;
  std::vector<Node> nodes_;
  std::vector<BufferRef> reserved_;
  Planner planner_;
  int calls_ = 0;               // that have recorded work since the last flush
  int64_t effort_ = 0;          // of the nodes that take whole arrays, since work last ran
  uint64_t epoch_ = 1;          // counts flushes
  bool has_leftovers_ = false;  // of a flush that threw
};

// Whether work is deferred at all; TORCH_EXT_FUSION at first. Returns the earlier setting.
bool set_fusion(bool enabled);

}  // namespace ext::engine
