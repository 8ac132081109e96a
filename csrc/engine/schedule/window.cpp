#include "engine/schedule/window.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>

#include "engine/graph/call.h"
#include "engine/passes/connected.h"
#include "engine/passes/segments.h"
#include "engine/passes/staging.h"
#include "targets/support/forks.h"
#include "targets/support/settings.h"

namespace ext::engine {
namespace {

constexpr size_t kCapacity = 4096;
// Some milliseconds on the host. Recording goes quicker in long stretches, while its code is in the
// cache; but a GPU should start early, and Ctrl-C should not wait.
constexpr int64_t kEffortWorthStarting = 1 << 29;

std::atomic<bool>& fusion_enabled() {
  static std::atomic<bool> enabled = read_choice("TORCH_EXT_FUSION", {"1", "0"}) == 0;
  return enabled;
}

void release_buffers(std::span<Node> nodes) {
  for (Node& node : nodes) {
    node.buffers.clear();
  }
}

}  // namespace

Window::Window(MemoryPool& pool, uint32_t* fault) : pool_(pool), fault_(fault) {
  hold_across_fork(mutex_, LockRank::Window);
}

void Window::record(Node&& node, Stream stream) {
  const std::scoped_lock lock(mutex_);
  make_room_for(stream);
  if (fusion_enabled() && std::ranges::none_of(node.buffers, &Buffer::is_shared, &BufferRef::get)) {
    if (node.takes_whole_arrays()) {
      if (effort_ >= kEffortWorthStarting && !has_leftovers_) {
        run_older_segments();
      }
      effort_ += effort_of(node.kernel);
    }
    inline_fills(node);
    for (Node& copy : stage_racing_loads(node, pool_)) {
      copy.buffers.back()->mark_dead();
      append(std::move(copy));
    }
    append(std::move(node));
    return;
  }
  const Ending ending = fusion_enabled() ? Ending::SharedMemory : Ending::FusionOff;
  run_pending(ending);
  // The caller sees any error, so the operator must not take effect later.
  const auto discard = c10::make_scope_exit([&] { nodes_.clear(); });
  // One by one, as no plan sees where shared buffers overlap.
  for (Node& copy : stage_racing_loads(node, pool_)) {
    append(std::move(copy));
    run_pending(ending);
  }
  append(std::move(node));
  run_pending(ending);
}

void Window::reserve(BufferRef buffer, Stream stream) {
  const std::scoped_lock lock(mutex_);
  make_room_for(stream);
  reserved_.push_back(std::move(buffer));
}

void Window::flush() {
  const std::scoped_lock lock(mutex_);
  run_pending(Ending::Needed);
}

std::byte* Window::memory_of(Buffer& buffer, Stream stream, Use use) {
  const std::scoped_lock lock(mutex_);
  try {
    if (has_leftovers_) {
      // First and by itself, or it could fuse with what does not fit.
      run_needed_for(buffer, use);
    }
  } catch (const c10::OutOfMemoryError&) {  // NOLINT(bugprone-empty-catch): the rest may free some
  }
  try {
    run_pending(Ending::Needed);
  } catch (const c10::OutOfMemoryError&) {
    run_needed_for(buffer, use);
  }
  return buffer.use_on(stream);
}

void Window::share(Buffer& buffer, Stream stream) {
  const Call call("an export of memory");
  const std::scoped_lock lock(mutex_);
  run_pending(Ending::Needed);
  buffer.use_on(stream);
  buffer.mark_shared();
}

void Window::make_room_for(Stream stream) {
  if (stream != stream_ || nodes_.size() >= kCapacity || reserved_.size() >= kCapacity) {
    run_pending(stream != stream_ ? Ending::OtherStream : Ending::Full);
    stream_ = stream;
  }
}

void Window::append(Node&& node) {
  calls_ += Call::begins_work() ? 1 : 0;
  node.origins.push_back({Call::name(), calls_});
  note_fills(node);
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

void Window::note_fills(const Node& node) const {
  const Program& body = node.kernel.body;
  for_each_written(node.kernel, [&](int buffer) { node.buffers[buffer]->fill = {}; });
  if (node.is_map() && body.code.size() == 2 && body.code[0].op == Op::Constant) {
    const Footprint store = node.footprints()[0];
    if (store.overwrites(0, store.buffer->bytes())) {
      store.buffer->fill = {epoch_, body.code[0].dtype, body.constants[body.code[0].slot]};
    }
  }
}

void Window::run_pending(Ending ending) {
  std::erase_if(reserved_, [](const BufferRef& buffer) { return buffer->is_dead(); });
  has_leftovers_ = true;
  run_nodes(ending);
  has_leftovers_ = false;
  for (; !reserved_.empty(); reserved_.pop_back()) {
    if (Buffer& buffer = *reserved_.back(); !buffer.has_memory() && !buffer.is_dead()) {
      buffer.use_on(stream_);
    }
  }
}

void Window::run_needed_for(const Buffer& buffer, Use use) {
  std::vector<Node> others = take_unconnected(nodes_, buffer, use == Use::Write);
  const auto put_back =
      c10::make_scope_exit([&] { std::ranges::move(others, std::back_inserter(nodes_)); });
  run_nodes(Ending::Needed);
}

void Window::run_nodes(Ending ending) {
  if (start_of_last_segment(nodes_) > 0) {
    drop_unread(nodes_);
  }
  run_first(nodes_.size(), ending);
}

// The last segment stays, since the caller may still hold its temporaries.
void Window::run_older_segments() {
  drop_unread(nodes_);
  if (const size_t count = start_of_last_segment(nodes_); count > 0) {
    try {
      run_first(count, Ending::EnoughWork);
    } catch (const c10::OutOfMemoryError&) {
      has_leftovers_ = true;  // the error is for whoever needs those results
    }
  }
}

void Window::run_first(size_t count, Ending ending) {
  ++epoch_;
  effort_ = 0;
  if (count == 0) {
    return;
  }
  trace_flush(ending);
  size_t planned = 0;
  std::span<Launch> launches;
  const auto keep_the_rest = c10::make_scope_exit([&] {
    auto place = nodes_.erase(nodes_.begin(), nodes_.begin() + planned);
    for (Launch& rest : launches) {
      for (Node& node : rest.nodes) {
        place = nodes_.insert(place, node) + 1;
        node.buffers.clear();
      }
    }
    calls_ = nodes_.empty() ? 0 : calls_;
  });
  while (planned < count) {
    const std::span rest = std::span(nodes_).subspan(planned, count - planned);
    const std::span segment = rest.first(length_of_first_segment(rest));
    launches = planner_.plan(segment, stream_.device);
    planned += segment.size();
    release_buffers(segment);
    for (; !launches.empty(); launches = launches.subspan(1)) {
      launch(launches[0], stream_, pool_, fault_);
      release_buffers(launches[0].nodes);
    }
  }
}

bool set_fusion(bool enabled) { return fusion_enabled().exchange(enabled); }

}  // namespace ext::engine
