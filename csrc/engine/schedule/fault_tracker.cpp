#include "engine/schedule/fault_tracker.h"

#include <c10/util/Exception.h>

#include <algorithm>

#include "engine/graph/faults.h"

namespace ext::engine {

struct DataError {
  uint32_t code;
  int64_t size;
  int64_t index;
  bool was_raised = false;
};

// A check, a read, or the meeting of two doubts.
struct Doubt {
  std::array<DoubtRef, 2> causes;
  std::shared_ptr<DataError> error;
  bool is_open = true;
  std::optional<uint64_t> thread;  // that is to hear if it fails

  // Of a check.
  int64_t* word = nullptr;
  Stream stream;
  uint32_t code = 0;
  int64_t size = 0;

  bool covers(const DoubtRef& other) const {
    return error || this == other.get() || causes[0] == other || causes[1] == other;
  }
  void inherit() {
    for (const DoubtRef& cause : causes) {
      error = !error && cause ? cause->error : error;
    }
  }
};

namespace {

// In place of a buffer's first call, once its contents have been read or came from outside. Until
// then a write to it is part of making it, as when an operator fills in a tensor of zeros.
constexpr uint64_t kInUse = UINT64_MAX;

bool is_in_doubt(const Buffer& buffer) { return buffer.history.made || buffer.history.updated; }

void drop_past_doubts(Buffer& buffer) {
  auto& [first_call, made, updated] = buffer.history;
  if (made && !made->error && !made->is_open) {
    made = nullptr;
  }
  if (updated && (updated->error ? updated->error->was_raised : !updated->is_open)) {
    updated = nullptr;
  }
}

bool overwrites_all(const Footprint& footprint, const Buffer& buffer) {
  return footprint.buffer == &buffer && footprint.is_store &&
         footprint.overwrites(0, buffer.bytes());
}

// Whether nothing of the buffer's contents outlives the node.
bool replaces(const Node& node, const Buffer& buffer) {
  return std::ranges::all_of(node.footprints(), [&](const Footprint& footprint) {
    return footprint.buffer != &buffer || overwrites_all(footprint, buffer);
  });
}

bool has_been_raised(const DoubtRef& doubt) {
  return doubt && doubt->error && doubt->error->was_raised;
}

// Whether the program has heard that the buffer is spoilt, and goes on with it as its state.
bool carries_on_with(const Node& node, const Buffer& buffer) {
  return has_been_raised(buffer.history.made) &&
         std::ranges::any_of(node.footprints(), [&](const Footprint& footprint) {
           return overwrites_all(footprint, buffer);
         });
}

// New harm from an old error must be heard of again.
DoubtRef renewed(const DoubtRef& doubt) {
  if (!has_been_raised(doubt)) {
    return doubt;
  }
  const DataError& old = *doubt->error;
  return std::make_shared<Doubt>(
      Doubt{.error = std::make_shared<DataError>(DataError{old.code, old.size, old.index}),
            .is_open = false});
}

}  // namespace

FaultTracker::FaultTracker(int device)
    : words_(
          reinterpret_cast<int64_t*>(target().allocate_pinned(device, kWords * sizeof(int64_t)))) {
  TORCH_CHECK_WITH(OutOfMemoryError, words_ != nullptr,
                   "No pinned memory is left to start an ext device");
}

void FaultTracker::note_node(Node& node, Stream stream, uint64_t call) {
  c10::SmallVector<Buffer*, 4> written;
  for_each_written(node.kernel, [&](int slot) {
    Buffer& buffer = *written.emplace_back(node.buffers[slot].get());
    if (buffer.history.first_call == 0) {
      buffer.history.first_call = call;
    } else if (is_in_doubt(buffer) && replaces(node, buffer)) {
      buffer.history.made = buffer.history.updated = nullptr;
    } else if (carries_on_with(node, buffer)) {
      buffer.history.made = nullptr;
    }
  });

  DoubtRef doubt;
  for (const BufferRef& buffer : node.buffers) {
    // A lone output keeps the doubts that it has anyway.
    if (is_in_doubt(*buffer) && (written.size() != 1 || written[0] != buffer.get())) {
      doubt = either(doubt, doubt_about(*buffer));
    }
    if (uint64_t& first_call = buffer->history.first_call;
        first_call != 0 && first_call != call && std::ranges::count(written, buffer.get()) == 0) {
      first_call = kInUse;
    }
  }
  const DoubtRef of_inputs = doubt = renewed(doubt);
  Program& body = node.kernel.body;
  for (const Instruction& instruction : body.code) {
    if (instruction.op == Op::Raise) {
      doubt = open(doubt);
      doubt->thread = calling_thread();
      doubt->stream = stream;
      doubt->code = std::exchange(body.constants[instruction.slot], checks_++ % kWords);
      doubt->size = body.constants[instruction.slot + 1];
      doubt->word = &words_[body.constants[instruction.slot]];
      *doubt->word = 0;
    }
  }
  if (!doubt) {
    return;
  }
  for (Buffer* buffer : written) {
    auto& [first_call, made, updated] = buffer->history;
    if (first_call == call) {
      made = either(made, doubt);
      continue;
    }
    drop_past_doubts(*buffer);
    if (first_call != kInUse) {
      made = either(made, of_inputs);
    }
    updated = either(updated, doubt);
  }
}

void FaultTracker::note_read(Buffer& buffer) {
  buffer.history.first_call = kInUse;
  if (DoubtRef doubt = doubt_about(buffer)) {
    open(std::move(doubt))->thread = calling_thread();
  }
}

void FaultTracker::note_write(Buffer& buffer, bool is_whole) {
  auto& [first_call, made, updated] = buffer.history;
  first_call = kInUse;
  if (is_whole) {
    made = updated = nullptr;
  }
}

void FaultTracker::settle() {
  // First, as a kernel may end between the two looks.
  size_t ended = 0;
  for (std::optional<Stream> idle; ended < launched_; ++ended) {
    if (const Doubt& doubt = *open_[ended]; doubt.word != nullptr && doubt.stream != idle) {
      if (!target().is_idle(doubt.stream)) {
        break;
      }
      idle = doubt.stream;
    }
  }
  for (const DoubtRef& doubt : open_) {
    look_at(*doubt);
  }
  for (launched_ -= ended; ended > 0; --ended) {
    open_.front()->is_open = false;
    open_.front()->causes = {};
    open_.pop_front();
  }
}

void FaultTracker::raise_owed() {
  if (debts_.empty()) {
    return;
  }
  const uint64_t thread = calling_thread();
  std::shared_ptr<DataError> first;
  for (const Debt& debt : debts_) {
    if (debt.thread == thread) {
      debt.error->was_raised = true;
      first = first ? first : debt.error;
    }
  }
  if (first) {
    std::erase_if(debts_, [&](const Debt& debt) { return debt.thread == thread; });
    throw_fault(first->code, first->size, first->index);
  }
}

DoubtRef& FaultTracker::open(DoubtRef first, DoubtRef second) {
  DoubtRef& doubt = open_.emplace_back(std::make_shared<Doubt>());
  doubt->causes = {std::move(first), std::move(second)};
  doubt->inherit();
  return doubt;
}

DoubtRef FaultTracker::either(const DoubtRef& a, const DoubtRef& b) {
  if (!b || (a && a->covers(b))) {
    return a;
  }
  return !a || b->covers(a) ? b : open(a, b);
}

DoubtRef FaultTracker::doubt_about(Buffer& buffer) {
  drop_past_doubts(buffer);
  return either(buffer.history.made, buffer.history.updated);
}

void FaultTracker::look_at(Doubt& doubt) {
  doubt.inherit();
  if (!doubt.thread) {
    return;
  }
  if (doubt.word != nullptr) {
    const int64_t found = std::atomic_ref(*doubt.word).load();
    if (found == 0) {
      return;
    }
    if (!doubt.error) {
      doubt.error = std::make_shared<DataError>(DataError{doubt.code, doubt.size, found});
    }
  }
  if (doubt.error) {
    debts_.push_back({*doubt.thread, doubt.error});
    doubt.thread.reset();
  }
}

}  // namespace ext::engine
