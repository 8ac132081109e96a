#include "runtime/storage.h"

#include "engine/graph/call.h"
#include "engine/graph/task.h"
#include "engine/schedule/device.h"
#include "runtime/streams.h"
#include "targets/support/forks.h"

namespace ext::runtime {
namespace {

// A placeholder is this tag, a slot in the table below, and a byte offset. PyTorch makes aliases of
// a storage from its bare pointer, to pickle it for instance, and the slot leads back from those.
constexpr uintptr_t kPlaceholderTag = uintptr_t{1} << 62;
constexpr int kOffsetBits = 38;
constexpr size_t kMaxSlots = size_t{1} << (62 - kOffsetBits);

struct Placeholders {
  std::vector<engine::Buffer*> buffers;
  std::vector<size_t> free_slots;
};

ForkSafeMutex placeholders_mutex(LockRank::Leaf);

Placeholders& placeholders() {
  static auto* const table = new Placeholders;
  return *table;
}

class DeferredBuffer final : public engine::Buffer {
 public:
  DeferredBuffer(engine::MemoryPool& pool, size_t bytes) : Buffer(pool, bytes) {
    Placeholders& table = placeholders();
    const std::scoped_lock lock(placeholders_mutex);
    if (table.free_slots.empty()) {
      TORCH_CHECK(table.buffers.size() < kMaxSlots, "More than ", kMaxSlots,
                  " ext storages are alive");
      table.buffers.emplace_back();
      table.free_slots.reserve(table.buffers.capacity());  // so that no destructor allocates
      table.free_slots.push_back(table.buffers.size() - 1);
    }
    slot_ = table.free_slots.back();
    table.free_slots.pop_back();
    table.buffers[slot_] = this;
  }
  DeferredBuffer(const DeferredBuffer&) = delete;
  DeferredBuffer& operator=(const DeferredBuffer&) = delete;

  ~DeferredBuffer() override {
    Placeholders& table = placeholders();
    const std::scoped_lock lock(placeholders_mutex);
    table.buffers[slot_] = nullptr;
    table.free_slots.push_back(slot_);
  }

  void* placeholder() const {
    return reinterpret_cast<void*>(kPlaceholderTag | (slot_ << kOffsetBits));
  }

  // Weak, and never made strong: that could take Python's lock under the window's.
  std::optional<c10::weak_intrusive_ptr<c10::StorageImpl>> owner;

 private:
  void on_memory() override {
    if (!owner) {
      return;
    }
    // A DataPtr cannot change its pointer without dropping its context for a moment, which another
    // thread might see. So this swaps its first word, unless the storage has moved on.
    c10::DataPtr& pointer = owner->_unsafe_get_target()->_mutable_data_ptr_no_checks();
    void* expected = placeholder();
    std::atomic_ref(*reinterpret_cast<void**>(&pointer))
        .compare_exchange_strong(expected, memory());
  }

  size_t slot_;
};

// Runs on any thread, even during a flush, so it only marks.
void on_storage_death(void* context) {
  engine::BufferRef::reclaim(static_cast<engine::Buffer*>(context))->mark_dead();
}

}  // namespace

c10::DataPtr allocate_now(int device, size_t bytes) {
  const engine::Call call("an allocation");
  if (bytes == 0) {
    return {nullptr, to_c10(device)};
  }
  engine::Device& state = engine::device(device);
  auto buffer = c10::make_intrusive<engine::Buffer>(state.pool, bytes);
  std::byte* memory = state.window.memory_of(*buffer, current_stream(device));
  return {memory, buffer.release(), on_storage_death, to_c10(device)};
}

c10::DataPtr allocate_deferred(int device, size_t bytes) {
  engine::Device& state = engine::device(device);
  // What cannot fit is refused at the call, where the user can handle it.
  if (bytes == 0 || (bytes >> kOffsetBits) != 0 || !state.pool.has_room_for(bytes)) {
    return allocate_now(device, bytes);
  }
  auto buffer = c10::make_intrusive<DeferredBuffer>(state.pool, bytes);
  void* placeholder = buffer->placeholder();
  return {placeholder, static_cast<engine::Buffer*>(buffer.release()), on_storage_death,
          to_c10(device)};
}

void adopt(const c10::Storage& storage) {
  engine::Buffer* buffer = own_buffer(storage.data_ptr());
  if (buffer != nullptr && !buffer->has_memory()) {
    static_cast<DeferredBuffer*>(buffer)->owner = storage.getWeakStorageImpl();
  }
}

void reserve(const c10::Storage& storage) {
  if (engine::Buffer* buffer = own_buffer(storage.data_ptr())) {
    const int device = storage.device().index();
    engine::device(device).window.reserve(engine::BufferRef::reclaim_copy(buffer),
                                          current_stream(device));
  }
}

engine::BufferRef buffer_of(const c10::Storage& storage) {
  if (engine::Buffer* buffer = own_buffer(storage.data_ptr())) {
    return engine::BufferRef::reclaim_copy(buffer);
  }
  return borrow(resolve_device(storage.device().index()), storage.data(), storage.nbytes());
}

engine::Buffer* own_buffer(const c10::DataPtr& pointer) {
  return pointer.cast_context<engine::Buffer>(on_storage_death);
}

engine::BufferRef borrow(int device, const void* pointer, size_t bytes) {
  if (pointer == nullptr) {
    return {};
  }
  auto address = reinterpret_cast<uintptr_t>(pointer);
  if ((address & kPlaceholderTag) != 0) {
    const size_t slot = (address ^ kPlaceholderTag) >> kOffsetBits;
    engine::Buffer* buffer = nullptr;
    {
      const std::scoped_lock lock(placeholders_mutex);
      buffer = slot < placeholders().buffers.size() ? placeholders().buffers[slot] : nullptr;
    }
    TORCH_CHECK(buffer != nullptr,
                "This tensor was made from the data pointer of an ext tensor that is gone");
    const std::byte* memory =
        engine::device(device).window.memory_of(*buffer, current_stream(device));
    address = reinterpret_cast<uintptr_t>(memory) + address % (uintptr_t{1} << kOffsetBits);
  }
  return c10::make_intrusive<engine::Buffer>(reinterpret_cast<std::byte*>(address), bytes);
}

void copy_bytes(int device, engine::BufferRef to, engine::BufferRef from, size_t bytes) {
  const engine::Call call("copy_");
  const int64_t size = bytes;
  const int64_t stride = 1;
  engine::Task task(size, stride);
  task.store({std::move(to), DType::UInt8, 0, size, stride},
             task.load({std::move(from), DType::UInt8, 0, size, stride}));
  engine::record(task.into_node(), current_stream(device));
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const int device = storage.device().index();
  const size_t kept = std::min(bytes, storage.nbytes());
  // With contents to keep, all that can fail must come before the storage changes.
  c10::DataPtr pointer = kept > 0 ? allocate_now(device, bytes) : allocate_deferred(device, bytes);
  if (kept > 0) {
    copy_bytes(device, engine::BufferRef::reclaim_copy(own_buffer(pointer)), buffer_of(storage),
               kept);
  }
  storage.set_data_ptr_noswap(std::move(pointer));
  storage.set_nbytes(bytes);
  adopt(storage);
  reserve(storage);
}

}  // namespace ext::runtime
