#include "engine/memory/buffer.h"

namespace ext::engine {

Buffer::Buffer(std::byte* memory, size_t bytes) : bytes_(bytes), shared_(true) {
  block_.memory = memory;
}

Buffer::~Buffer() {
  if (pool_ != nullptr && has_memory()) {
    pool_->release(std::move(block_));
  }
}

std::byte* Buffer::use_on(Stream stream) {
  if (has_memory()) {
    block_.note_use(stream);
  } else {
    block_ = pool_->allocate(bytes_, stream);
    on_memory();
  }
  return block_.memory;
}

bool Buffer::can_give_memory_to(const Buffer& heir, Stream stream) const {
  return is_dead() && has_memory() && !shared_ && bytes_ == heir.bytes_ && block_.home == stream &&
         block_.other_streams.empty();
}

void Buffer::give_memory_to(Buffer& heir) {
  heir.block_ = std::exchange(block_, {});
  heir.on_memory();
}

}  // namespace ext::engine
