#include "driver/stream.h"

#include <utility>

namespace sim {
namespace {

constexpr int kRefusalsBeforeProgress = 3;

// A real driver's queue is finite too: when it is full, the next call waits.
constexpr size_t kMaxQueuedTasks = 1024;

}  // namespace

bool Mark::is_reached() const { return stream == nullptr || stream->completed_ >= count; }

void Mark::reach() const {
  while (!is_reached()) {
    stream->run_oldest();
  }
}

bool Mark::poll(int& refusals) const {
  if (!is_reached() && refusals < kRefusalsBeforeProgress) {
    ++refusals;
    return false;
  }
  reach();
  return true;
}

void Stream::enqueue(std::vector<Mark> prerequisites, std::function<void()> work) {
  if (tasks_.empty()) {
    refusals = 0;
  }
  tasks_.push_back({std::move(prerequisites), std::move(work)});
  if (tasks_.size() > kMaxQueuedTasks) {
    run_oldest();
  }
}

// Prerequisites were queued before their task, so reaching them never comes back to it.
void Stream::run_oldest() {
  const Task task = std::move(tasks_.front());
  tasks_.pop_front();
  for (const Mark& prerequisite : task.prerequisites) {
    prerequisite.reach();
  }
  task.work();
  ++completed_;
}

}  // namespace sim
