#include "runtime/transfers.h"

#include "engine/schedule/device.h"
#include "runtime/allocator.h"

namespace ext::runtime {
namespace {

using Use = engine::Window::Use;

std::byte* memory_of(const DeviceBytes& bytes, Use use) {
  return engine::device(bytes.stream.device).window.memory_of(*bytes.buffer, bytes.stream, use) +
         bytes.offset;
}

std::byte* memory_to_fill(const DeviceBytes& bytes) {
  return memory_of(bytes, bytes.count == bytes.buffer->bytes() ? Use::Replace : Use::Write);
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

}  // namespace

void upload(const DeviceBytes& to, const void* from, bool non_blocking) {
  target().upload(to.stream, memory_to_fill(to), static_cast<const std::byte*>(from), to.count);
  if (must_wait(from, to.stream, non_blocking)) {
    wait_for_queued(to.stream);
  }
}

void download(void* to, const DeviceBytes& from, bool non_blocking) {
  target().download(from.stream, static_cast<std::byte*>(to), memory_of(from, Use::Read),
                    from.count);
  if (must_wait(to, from.stream, non_blocking)) {
    wait_and_raise_faults(from.stream);
  }
}

// The two streams take turns with one pinned block, and the CPU waits for neither.
void relay(const DeviceBytes& to, const DeviceBytes& from, bool non_blocking) {
  constexpr size_t kBlockBytes = size_t{8} << 20;
  const Stream reading = from.stream;
  const Stream writing = to.stream;
  const std::byte* source = memory_of(from, Use::Read);
  if (!non_blocking) {
    wait_and_raise_faults(reading);
  }
  std::byte* destination = memory_to_fill(to);
  const c10::DataPtr block = pinned_allocator().allocate(std::min(from.count, kBlockBytes));
  auto* pinned = static_cast<std::byte*>(block.get());
  note_pinned_use(pinned, reading);
  note_pinned_use(pinned, writing);
  for (size_t done = 0; done < from.count; done += kBlockBytes) {
    if (done > 0) {
      make_wait(reading, writing);
    }
    const size_t bytes = std::min(from.count - done, kBlockBytes);
    target().download(reading, pinned, source + done, bytes);
    make_wait(writing, reading);
    target().upload(writing, destination + done, pinned, bytes);
  }
}

void wait_for_queued(Stream stream) { target().synchronize(stream); }

}  // namespace ext::runtime
