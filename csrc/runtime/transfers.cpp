#include "runtime/transfers.h"

#include <ATen/Parallel.h>

#include <cstring>

#include "engine/schedule/device.h"
#include "runtime/allocator.h"
#include "targets/discrete.h"

namespace ext::runtime {
namespace {

using Use = engine::Window::Use;

std::byte* memory_of(const DeviceBytes& bytes, Use use) {
  return engine::device(bytes.stream.device).window.memory_of(*bytes.buffer, bytes.stream, use) +
         bytes.offset;
}

std::byte* memory_to_fill(const DeviceBytes& bytes, bool non_blocking) {
  const Use use = bytes.count == bytes.buffer->bytes() ? Use::Replace : Use::Write;
  if (!non_blocking) {
    return memory_of(bytes, use);
  }
  engine::Window& window = engine::device(bytes.stream.device).window;
  return window.memory_ahead_of_pending(*bytes.buffer, bytes.stream, use) + bytes.offset;
}

// Only pinned memory can be kept from reuse while the copy is under way.
bool must_wait(const void* cpu, Stream stream, bool non_blocking) {
  return !non_blocking || !note_pinned_use(cpu, stream);
}

void wait_and_raise_faults(Stream stream) {
  wait_for_queued(stream);
  engine::device(stream.device).window.raise_faults();
}

void make_wait(Stream waiting, Stream working) {
  const std::unique_ptr<Event> done = target().create_event(working.device, /*timing=*/false);
  done->record(working);
  done->block(waiting);
}

// Given pageable memory, a driver may wait for the stream. Returns how many bytes have gone through
// pinned blocks: fewer than all only if there are many, or no such blocks are to be had.
size_t upload_staged(Stream stream, std::byte* to, const std::byte* from, size_t bytes) {
  constexpr size_t kBlockBytes = size_t{8} << 20;
  constexpr size_t kMostBytes = size_t{256} << 20;
  constexpr int64_t kBytesForAThread = 1 << 19;
  size_t done = 0;
  while (done < std::min(bytes, kMostBytes)) {
    const size_t count = std::min(bytes - done, kBlockBytes);
    c10::DataPtr block;
    try {
      block = pinned_allocator().allocate(count);
    } catch (const c10::OutOfMemoryError&) {
      break;
    }
    auto* pinned = static_cast<std::byte*>(block.get());
    at::parallel_for(0, count, kBytesForAThread, [&](int64_t begin, int64_t end) {
      std::memcpy(pinned + begin, from + done + begin, end - begin);
    });
    note_pinned_use(pinned, stream);
    target().upload(stream, to + done, pinned, count);
    done += count;
  }
  return done;
}

}  // namespace

void upload(const DeviceBytes& to, const void* from, bool non_blocking) {
  std::byte* destination = memory_to_fill(to, non_blocking);
  const auto* source = static_cast<const std::byte*>(from);
  size_t done = 0;
  if (non_blocking && discrete_target() != nullptr && !is_pinned(from)) {
    done = upload_staged(to.stream, destination, source, to.count);
  }
  if (done < to.count) {
    target().upload(to.stream, destination + done, source + done, to.count - done);
    if (must_wait(from, to.stream, non_blocking)) {
      wait_for_queued(to.stream);
    }
  }
}

void download(void* to, const DeviceBytes& from, bool non_blocking) {
  target().download(from.stream, static_cast<std::byte*>(to), memory_of(from, Use::Read),
                    from.count);
  if (must_wait(to, from.stream, non_blocking)) {
    wait_and_raise_faults(from.stream);
  }
}

// The source's stream copies once the other has got that far, which in turn waits for the copy.
void relay(const DeviceBytes& to, const DeviceBytes& from, bool non_blocking) {
  const std::byte* source = memory_of(from, Use::Read);
  if (!non_blocking) {
    wait_and_raise_faults(from.stream);
  }
  std::byte* destination = memory_to_fill(to, non_blocking);
  DiscreteTarget* gpus = discrete_target();
  if (gpus == nullptr) {
    target().upload(to.stream, destination, source, from.count);
    return;
  }
  make_wait(from.stream, to.stream);
  gpus->send(from.stream, to.stream.device, destination, source, from.count);
  make_wait(to.stream, from.stream);
}

void wait_for_queued(Stream stream) { target().synchronize(stream); }

}  // namespace ext::runtime
