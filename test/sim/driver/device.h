// A device, which is also its own primary context.
#pragma once

#include <functional>
#include <list>
#include <set>
#include <vector>

#include "driver/stream.h"

namespace sim {

class Device {
 public:
  explicit Device(int ordinal);

  Stream& null_stream() { return *null_stream_; }
  Stream& create_stream(bool is_blocking);
  bool owns(const Stream* stream) const;

  // Queues work behind `prerequisites` and whatever the null stream's rules add to them.
  void enqueue(Stream& stream, std::function<void()> work, std::vector<Mark> prerequisites = {});

  void synchronize();

  const int ordinal;
  bool is_retained = false;
  std::set<int> peers;  // The devices that it has enabled access to. Its kernels still get none.

 private:
  std::list<Stream> streams_;  // The one that was given work last comes first.
  Stream* null_stream_;
};

}  // namespace sim
