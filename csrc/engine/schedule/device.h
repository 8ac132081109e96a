// The engine's state for one device.
#pragma once

#include "engine/memory/memory_pool.h"
#include "engine/schedule/window.h"

namespace ext::engine {

class Device {
  const int index_;

 public:
  explicit Device(int index);

  // These flush, wait, and throw any error in the data that is owed to this thread.
  void synchronize();
  void synchronize(Stream stream);

  MemoryPool pool;
  Window window;
};

// Sees what its thread records, for as long as it lives. A thread has one at most.
class RecordObserver {
 public:
  RecordObserver();
  RecordObserver(const RecordObserver&) = delete;
  RecordObserver& operator=(const RecordObserver&) = delete;
  virtual ~RecordObserver();

  static bool exists();
  virtual void observe(const Node& node, Stream stream) = 0;
  // Tells this thread's, if any, that memory is being reached directly.
  static void note_direct_use();

 protected:
  bool has_seen_all_ = true;
};

// Starts the device at the first call. Throws if there is no such device.
Device& device(int index);
// Hands the node to its stream's window, unless it has no elements.
void record(Node&& node, Stream stream);
bool has_least_squares();
bool prefers_gathers();
bool sorts_elements();
bool compacts_masks();
bool is_started(int index);
void check_device_index(int index);
// `asker` is for explain().
void flush_all_devices(const char* asker = "stats");

}  // namespace ext::engine
