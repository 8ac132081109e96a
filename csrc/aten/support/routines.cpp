#include "aten/support/routines.h"

#include "engine/schedule/device.h"
#include "engine/schedule/launch.h"

namespace ext::aten {

std::byte* memory_of(const at::Tensor& tensor, bool will_write) {
  const Stream stream = stream_for(tensor);
  const engine::BufferRef buffer = view_of(tensor, DType::UInt8).buffer;
  const auto use = will_write ? engine::Window::Use::Write : engine::Window::Use::Read;
  return engine::device(stream.device).window.memory_of(*buffer, stream, use) +
         tensor.storage_offset() * tensor.itemsize();
}

void run(const Routine& routine, const at::Tensor& on_device_of) {
  const Stream stream = stream_for(on_device_of);
  engine::launch(routine, stream, engine::device(stream.device).pool);
}

}  // namespace ext::aten
