#include "engine/schedule/window.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>

#include "engine/graph/call.h"
#include "engine/passes/connected.h"
#include "engine/passes/long_windows.h"
#include "engine/passes/narrow_weights.h"
#include "engine/passes/segments.h"
#include "engine/passes/staging.h"
#include "engine/schedule/device.h"
#include "targets/support/denormals.h"
#include "targets/support/forks.h"
#include "targets/support/settings.h"

namespace ext::engine {
namespace {

constexpr size_t kCapacity = 4096;
// Some milliseconds on the host. Recording goes quicker in long stretches, while its code is in the
// cache; but a GPU should start early, and Ctrl-C should not wait.
constexpr int64_t kEffortWorthStarting = 1 << 29;
// A whole window of smaller nodes is quick.
constexpr int64_t kElementsWorthCounting = 1 << 12;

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

Window::Window(MemoryPool& pool, int device) : pool_(pool), faults_(device) {
  hold_across_fork(mutex_, LockRank::Window);
}

void Window::record(Node&& node, Stream stream) {
  const std::scoped_lock lock(mutex_);
  make_room_for(stream);
  if (fusion_enabled() && std::ranges::none_of(node.buffers, &Buffer::is_shared, &BufferRef::get)) {
    read_narrow_weights(node, nodes_);
    note_effort(node);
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
  const auto discard = c10::make_scope_exit([&] {
    nodes_.clear();
    for (Launch& rest : std::exchange(unfinished_, {})) {
      release_buffers(rest.nodes);
    }
  });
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
  RecordObserver::note_direct_use();
  const std::scoped_lock lock(mutex_);
  try {
    if (has_leftovers_) {
      // First and by itself, or it could fuse with what does not fit.
      run_needed_for(buffer, use);
    }
  } catch (const c10::OutOfMemoryError&) {  // NOLINT(bugprone-empty-catch): the rest may free some
  } catch (const std::bad_alloc&) {         // NOLINT(bugprone-empty-catch): likewise
  }
  try {
    run_pending(Ending::Needed);
  } catch (const c10::OutOfMemoryError&) {
    run_needed_for(buffer, use);
  }
  std::byte* memory = buffer.use_on(stream);
  if (use == Use::Read) {
    make_room_for_doubts();
    faults_.note_read(buffer);
  } else {
    FaultTracker::note_write(buffer, use == Use::Replace);
  }
  return memory;
}

std::byte* Window::memory_ahead_of_pending(Buffer& buffer, Stream stream, Use use) {
  RecordObserver::note_direct_use();
  try {
    const std::scoped_lock lock(mutex_);
    if (may_go_first(buffer)) {
      std::byte* memory = buffer.use_on(stream);
      buffer.fill = {};
      FaultTracker::note_write(buffer, use == Use::Replace);
      return memory;
    }
  } catch (const c10::OutOfMemoryError&) {  // NOLINT(bugprone-empty-catch): a flush may free some
  }
  return memory_of(buffer, stream, use);
}

bool Window::may_go_first(const Buffer& buffer) const {
  constexpr size_t kMostBytesHeld = size_t{1} << 20;
  if (has_leftovers_ || buffer.is_shared()) {
    return false;
  }
  size_t held = 0;
  for (const Node& node : nodes_) {
    for (const BufferRef& used : node.buffers) {
      held += used->is_dead() && used->has_memory() ? used->bytes() : 0;
      if (used.get() == &buffer || held > kMostBytesHeld) {
        return false;
      }
    }
  }
  return true;
}

void Window::share(Buffer& buffer, Stream stream) {
  const Call call("an export of memory");
  const std::scoped_lock lock(mutex_);
  run_pending(Ending::Needed);
  buffer.use_on(stream);
  buffer.mark_shared();
  faults_.note_read(buffer);
}

void Window::raise_faults() {
  const std::scoped_lock lock(mutex_);
  faults_.settle();
  faults_.raise_owed();
}

void Window::make_room_for(Stream stream) {
  if (nodes_.size() >= kCapacity && target().limits().compiles_kernels && !has_leftovers_) {
    run_to_a_seam();
  }
  if (stream != stream_ || nodes_.size() >= kCapacity || reserved_.size() >= kCapacity) {
    run_pending(stream != stream_ ? Ending::OtherStream : Ending::Full);
    stream_ = stream;
  }
  if (flushes_denormals() != flushes_denormals_) {
    run_pending(Ending::OtherMode);
    flushes_denormals_ = !flushes_denormals_;
  }
  make_room_for_doubts();
}

// Only a program that reads nothing for thousands of checks waits here.
void Window::make_room_for_doubts() {
  if (faults_.is_crowded()) {
    run_pending(Ending::Full);
    target().synchronize_device(stream_.device);
    faults_.settle();
  }
}

void Window::note_effort(const Node& node) {
  if (planner_.has_put_off()) {
    return;
  }
  if (node.takes_whole_arrays()) {
    if (effort_ >= kEffortWorthStarting && !has_leftovers_) {
      // The last segment stays, since the caller may still hold its temporaries.
      drop_unread(nodes_);
      run_early(start_of_last_segment(nodes_));
    }
    effort_ += effort_of(node.kernel);
  } else if (node.kernel.numel >= kElementsWorthCounting) {
    if (additions_ > std::max(additions_to_review_, target().limits().pending_additions) &&
        nodes_.size() >= fewest_nodes_to_cut(node.kernel) && !has_leftovers_) {
      additions_to_review_ = 1.25 * additions_;
      run_early(nodes_to_start(nodes_, additions_));
    }
    additions_ += additions_of(node.kernel);
  }
}

void Window::append(Node&& node) {
  if (Call::begins_work()) {
    ++calls_;
    ++all_calls_;
  }
  node.origins.push_back({Call::name(), calls_});
  faults_.note_node(node, stream_, all_calls_);
  note_fills(nodes_.emplace_back(std::move(node)));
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
  faults_.note_all_launched();
  for (; !reserved_.empty(); reserved_.pop_back()) {
    if (Buffer& buffer = *reserved_.back(); !buffer.has_memory() && !buffer.is_dead()) {
      buffer.use_on(stream_);
    }
  }
}

void Window::run_needed_for(const Buffer& buffer, Use use) {
  take_back_unfinished();
  std::vector<Node> others = take_unconnected(nodes_, buffer, use != Use::Read);
  const auto put_back = c10::make_scope_exit([&] {
    if (nodes_.empty()) {
      nodes_ = std::move(others);
    } else {
      std::ranges::move(others, std::back_inserter(nodes_));
    }
  });
  run_nodes(Ending::Needed);
}

void Window::run_nodes(Ending ending) {
  try {
    take_back_unfinished();
    if (start_of_last_segment(nodes_) > 0) {
      drop_unread(nodes_);
    }
    run_first(nodes_.size(), ending);
  } catch (const std::bad_alloc&) {
    run_in_little_memory(ending);
  }
}

// The process's heap has run out, which planning needs. The nodes and plans hold much of it.
void Window::run_in_little_memory(Ending ending) {
  constexpr size_t kNodesAtATime = 16;
  try {
    drop_unread(nodes_);
    pool_.empty_cache();
    if (nodes_.empty()) {
      nodes_ = std::vector<Node>();
    }
    launch_unfinished();
    planner_.forget_plans();
    while (!nodes_.empty()) {
      run_first(std::min(nodes_.size(), kNodesAtATime), ending);
    }
  } catch (const std::bad_alloc&) {
    C10_THROW_ERROR(OutOfMemoryError,
                    "The process has no memory left to run the ext device's pending work. Delete "
                    "the tensors that are no longer needed.");
  }
}

void Window::run_to_a_seam() {
  try {
    drop_unread(nodes_);
    run_early(nodes_before_a_seam(nodes_), Ending::Full);
  } catch (const std::bad_alloc&) {
    run_pending(Ending::Full);
  }
}

void Window::run_early(size_t count, Ending ending) {
  if (count > 0) {
    has_leftovers_ = true;
    try {
      run_first(count, ending);
      has_leftovers_ = false;
    } catch (const c10::OutOfMemoryError&) {  // NOLINT(bugprone-empty-catch)
      // The error is for whoever needs those results.
    }
  }
}

void Window::run_first(size_t count, Ending ending) {
  ++epoch_;
  effort_ = 0;
  additions_ = additions_to_review_ = 0;
  if (count == 0) {
    return;
  }
  size_t planned = 0;
  const auto drop_the_planned = c10::make_scope_exit([&] {
    erase_spent(nodes_);
    calls_ = nodes_.empty() && unfinished_.empty() ? 0 : calls_;
  });
  while (planned < count) {
    const std::span rest = std::span(nodes_).subspan(planned, count - planned);
    const std::span segment = rest.first(length_of_first_segment(rest));
    const auto launches = planner_.plan(rest, segment.size(), stream_.device,
                                        /*may_put_off=*/ending == Ending::EnoughWork);
    if (!launches) {
      return;
    }
    if (planned == 0) {
      trace_flush(ending);
    }
    unfinished_ = *launches;
    planned += segment.size();
    for (Node& node : segment) {
      node.buffers.clear();
      node.kernel.numel = 0;
    }
    launch_unfinished();
  }
}

void Window::launch_unfinished() {
  const DenormalMode mode(flushes_denormals_);
  for (; !unfinished_.empty(); unfinished_ = unfinished_.subspan(1)) {
    launch(unfinished_[0], stream_, pool_, faults_.words());
    release_buffers(unfinished_[0].nodes);
  }
}

// Not while the error is on its way: it may be that the process has no memory for these copies.
void Window::take_back_unfinished() {
  if (unfinished_.empty()) {
    return;
  }
  std::vector<Node> all;
  for (const Launch& rest : unfinished_) {
    all.insert(all.end(), rest.nodes.begin(), rest.nodes.end());
  }
  all.reserve(all.size() + nodes_.size());
  std::ranges::move(nodes_, std::back_inserter(all));
  nodes_ = std::move(all);
  for (Launch& rest : std::exchange(unfinished_, {})) {
    release_buffers(rest.nodes);
  }
}

bool set_fusion(bool enabled) { return fusion_enabled().exchange(enabled); }

}  // namespace ext::engine
