#include "driver/device.h"

#include <algorithm>
#include <utility>

namespace sim {

Device::Device(int ordinal) : ordinal(ordinal), null_stream_(&create_stream(true)) {}

Stream& Device::create_stream(bool is_blocking) {
  return streams_.emplace_back(ordinal, is_blocking);
}

bool Device::owns(const Stream* stream) const {
  return std::any_of(streams_.begin(), streams_.end(),
                     [&](const Stream& candidate) { return &candidate == stream; });
}

void Device::enqueue(Stream& stream, std::function<void()> work, std::vector<Mark> prerequisites) {
  if (&stream == null_stream_) {
    for (Stream& other : streams_) {
      if (other.is_blocking && &other != null_stream_) {
        prerequisites.push_back(other.end());
      }
    }
  } else if (stream.is_blocking) {
    prerequisites.push_back(null_stream_->end());
  }
  const auto position =
      std::find_if(streams_.begin(), streams_.end(),
                   [&](const Stream& candidate) { return &candidate == &stream; });
  streams_.splice(streams_.begin(), streams_, position);
  stream.enqueue(std::move(prerequisites), std::move(work));
}

// The latest work runs first, so that a consumer which does not wait overtakes its producer.
void Device::synchronize() {
  for (Stream& stream : streams_) {
    stream.end().reach();
  }
}

}  // namespace sim
