// Streams and events. Queued work runs only when something has to wait for it.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

namespace sim {

class Stream;

// The point at which the first `count` tasks of a stream have run.
struct Mark {
  Stream* stream = nullptr;  // Null for a point that is always reached.
  uint64_t count = 0;

  bool is_reached() const;
  void reach() const;

  // Answers a query. Polling has to end, so the point is reached after a few refusals.
  bool poll(int& refusals) const;
};

class Stream {
 public:
  Stream(int device, bool is_blocking) : device(device), is_blocking(is_blocking) {}

  void enqueue(std::vector<Mark> prerequisites, std::function<void()> work);
  Mark end() { return {this, completed_ + tasks_.size()}; }

  const int device;
  const bool is_blocking;  // Whether it synchronizes with the null stream.
  int refusals = 0;        // Of cuStreamQuery, since it was last idle.

 private:
  friend struct Mark;

  struct Task {
    std::vector<Mark> prerequisites;
    std::function<void()> work;
  };

  void run_oldest();

  std::deque<Task> tasks_;
  uint64_t completed_ = 0;
};

struct Event {
  using Time = std::chrono::steady_clock::time_point;

  int device;
  bool is_timed;
  Mark mark = {};
  std::shared_ptr<Time> time = {};  // Shared with the queued task, which may outlive the event.
  int refusals = 0;
};

}  // namespace sim
