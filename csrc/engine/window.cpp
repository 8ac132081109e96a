#include "engine/window.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>

#include "engine/launch.h"
#include "engine/planner.h"
#include "engine/row_sequence.h"
#include "targets/settings.h"

namespace ext::engine {
namespace {

constexpr size_t kCapacity = 4096;

std::atomic<bool>& fusion_enabled() {
  static std::atomic<bool> enabled = read_choice("TORCH_EXT_FUSION", {"1", "0"}) == 0;
  return enabled;
}

// Whether one element of the iteration could read what another one writes.
bool races(const Footprint& load, const Footprint& store) {
  if (load.buffer == store.buffer) {
    return load.overlaps(store) && !load.aligns_with(store);
  }
  // Shared memory can be reached through several buffers.
  return load.buffer->is_shared() && store.buffer->is_shared() &&
         load.buffer->memory() + load.begin < store.buffer->memory() + store.end &&
         store.buffer->memory() + store.begin < load.buffer->memory() + load.end;
}

// Returns a node that copies what the access reads to a new buffer, and redirects the access there.
Node stage(Node& node, Access& access, MemoryPool& pool) {
  // A displaced access can read anything within its reach.
  const Reach reach = access.reach();
  const bool is_displaced = access.span > 0;
  Node copy;
  copy.kernel.numel = is_displaced ? reach.highest - reach.lowest + 1 : node.kernel.numel;
  auto temporary = c10::make_intrusive<Buffer>(pool, copy.kernel.numel * size_of(access.dtype));
  temporary->mark_dead();
  const Access staged{node.add_buffer(temporary), access.dtype, 0,
                      Layout::contiguous(copy.kernel.numel)};
  const Access original = is_displaced ? Access{access.buffer, access.dtype,
                                                access.offset + reach.lowest, staged.layout}
                                       : access;
  Program& body = copy.kernel.body;
  const auto add = [&](Access source) {
    source.buffer = copy.add_buffer(node.buffers[source.buffer]);
    return body.add_access(std::move(source));
  };
  const ValueId value = body.append({Op::Load, access.dtype, add(original)});
  body.append({Op::Store, access.dtype, add(staged), {value}});
  access = is_displaced
               ? Access{staged.buffer, access.dtype, -reach.lowest, access.layout, access.span}
               : staged;
  return copy;
}

}  // namespace

void Window::record(Node node, Stream stream) {
  const std::scoped_lock lock(mutex_);
  make_room_for(stream);
  if (fusion_enabled() && std::ranges::none_of(node.buffers, &Buffer::is_shared, &BufferRef::get)) {
    append(std::move(node));
    return;
  }
  run_pending();
  append(std::move(node));
  // The caller sees any error, so the operator must not take effect later.
  const auto discard = c10::make_scope_exit([&] { nodes_.clear(); });
  run_pending();
}

void Window::reserve(BufferRef buffer, Stream stream) {
  const std::scoped_lock lock(mutex_);
  make_room_for(stream);
  reserved_.push_back(std::move(buffer));
}

void Window::flush() {
  const std::scoped_lock lock(mutex_);
  run_pending();
}

std::byte* Window::memory_of(Buffer& buffer, Stream stream) {
  const std::scoped_lock lock(mutex_);
  run_pending();
  return buffer.use_on(stream);
}

void Window::share(Buffer& buffer, Stream stream) {
  const std::scoped_lock lock(mutex_);
  run_pending();
  buffer.use_on(stream);
  buffer.mark_shared();
}

void Window::make_room_for(Stream stream) {
  if (stream != stream_ || nodes_.size() >= kCapacity || reserved_.size() >= kCapacity) {
    run_pending();
    stream_ = stream;
  }
}

void Window::append(Node node) {
  inline_fills(node);
  const Footprints footprints = node.footprints();
  for (const Footprint& load : footprints) {
    if (!load.is_store && std::ranges::any_of(footprints, [&](const Footprint& store) {
          return store.is_store && races(load, store);
        })) {
      auto& accesses = node.kernel.body.accesses;
      nodes_.push_back(stage(node, accesses[load.access - accesses.data()], pool_));
    }
  }
  for (const Footprint& store : footprints) {
    if (store.is_store) {
      note_fill(node.kernel.body, store);
    }
  }
  nodes_.push_back(std::move(node));
}

// Reading a constant needs no memory, whatever the view or broadcast it is read through.
void Window::inline_fills(Node& node) const {
  Program& body = node.kernel.body;
  for (Instruction& instruction : body.code) {
    if (instruction.op == Op::Load) {
      const Buffer::Fill& fill = node.buffers[body.accesses[instruction.slot].buffer]->fill;
      if (fill.window_epoch == epoch_ && fill.dtype == instruction.dtype) {
        instruction = {Op::Constant, fill.dtype, body.add_constant(fill.bits)};
      }
    }
  }
}

void Window::note_fill(const Program& body, const Footprint& store) const {
  const bool is_fill = store.is_elementwise && body.code.size() == 2 &&
                       body.code[0].op == Op::Constant &&
                       store.overwrites(0, store.buffer->bytes());
  store.buffer->fill =
      is_fill ? Buffer::Fill{epoch_, body.code[0].dtype, body.constants[body.code[0].slot]}
              : Buffer::Fill{};
}

void Window::run_pending() {
  ++epoch_;
  std::erase_if(reserved_, [](const BufferRef& buffer) { return buffer->is_dead(); });
  if (!nodes_.empty()) {
    std::vector<Node> planned = plan(nodes_);
    nodes_.clear();
    auto next = planned.begin();
    auto keep_the_rest = c10::make_scope_exit([&] {
      nodes_.assign(std::make_move_iterator(next), std::make_move_iterator(planned.end()));
    });
    while (next != planned.end()) {
      const auto end = next + count_row_sequence({next, planned.end()});
      launch({next, end}, stream_, pool_, fault_);
      for (; next != end; ++next) {
        next->buffers.clear();
      }
    }
  }
  for (; !reserved_.empty(); reserved_.pop_back()) {
    if (Buffer& buffer = *reserved_.back(); !buffer.has_memory() && !buffer.is_dead()) {
      buffer.use_on(stream_);
    }
  }
}

bool set_fusion(bool enabled) { return fusion_enabled().exchange(enabled); }

}  // namespace ext::engine
