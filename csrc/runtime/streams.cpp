#include "runtime/streams.h"

#include "engine/schedule/device.h"

namespace ext::runtime {
namespace {

thread_local int this_threads_device = 0;
thread_local std::array<uint8_t, Target::kMaxDevices> this_threads_streams{};

}  // namespace

c10::Stream to_c10(Stream stream) {
  return c10::Stream(c10::Stream::UNSAFE, to_c10(stream.device), stream.id);
}

Stream from_c10(c10::Stream stream) {
  TORCH_CHECK(
      stream.device_type() == kDeviceType && stream.id() >= 0 && stream.id() < Stream::kCount,
      "Expected a stream of an ext device, but got ", stream);
  return {resolve_device(stream.device_index()), static_cast<int>(stream.id())};
}

int current_device() { return this_threads_device; }

void set_current_device(int device) noexcept { this_threads_device = device; }

int resolve_device(int device) {
  const int index = device == -1 ? current_device() : device;
  engine::check_device_index(index);
  return index;
}

Stream current_stream(int device) { return {device, this_threads_streams.at(device)}; }

void set_current_stream(Stream stream) { this_threads_streams.at(stream.device) = stream.id; }

Stream next_pool_stream(int device, bool high_priority) {
  static std::array<std::atomic<unsigned>, 2> handed_out;
  const int turn = handed_out[high_priority ? 1 : 0]++ % Stream::kPoolSize;
  return {device, 1 + turn + (high_priority ? Stream::kPoolSize : 0)};
}

}  // namespace ext::runtime
