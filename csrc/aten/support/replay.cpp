#include "aten/support/replay.h"

#include <c10/core/DefaultDtype.h>

#include "aten/support/named_tensors.h"
#include "aten/support/results.h"
#include "engine/schedule/device.h"
#include "runtime/storage.h"
#include "runtime/streams.h"
#include "targets/ir/cache.h"

namespace ext::aten {

// Buffers are numbered: the arguments', then the new ones.
struct Recording {
  struct Result {
    size_t output;
    at::DimVector sizes;
    at::DimVector strides;
    at::ScalarType type;
    std::optional<size_t> buffer;  // none if it is empty
  };

  std::vector<engine::Node> nodes;  // without buffers
  std::vector<c10::SmallVector<size_t, 4>> buffers_of_nodes;
  std::vector<size_t> new_bytes;
  std::vector<Result> results;
};

namespace {

struct Recordings {
  static constexpr size_t kMostNodes = 4096;

  Key key;
  Cache<std::optional<Recording>> known{kMostNodes};
  // A call is recorded only when it comes again, since many have a number that never does.
  std::array<size_t, 4096> seen{};
  int64_t replays = 0;
};

// One for each thread, so that no lock is needed.
Recordings& recordings() {
  thread_local const auto own = std::make_unique<Recordings>();
  return *own;
}

}  // namespace

class Replay::Capture final : public engine::RecordObserver {
 public:
  explicit Capture(const Replay& call) : key(*call.key_), device_(call.device_) {
    for (engine::Buffer* buffer : call.buffers_) {
      buffers_.push_back(c10::weak_intrusive_ptr(engine::BufferRef::reclaim_copy(buffer)));
    }
    arguments_ = buffers_.size();
  }

  void observe(const engine::Node& node, Stream stream) override {
    is_whole_ &= stream == runtime::current_stream(device_);
    auto& numbers = recording_.buffers_of_nodes.emplace_back();
    for (const engine::BufferRef& buffer : node.buffers) {
      numbers.push_back(number_of(buffer.get()));
      if (numbers.back() == buffers_.size()) {
        is_whole_ &= !buffer->has_memory() && buffer->history.first_call == 0;
        buffers_.emplace_back(buffer);
        recording_.new_bytes.push_back(buffer->bytes());
      }
    }
    recording_.nodes.emplace_back(node).buffers.clear();
  }

  // Nothing, if the call did what a recording cannot hold.
  std::optional<Recording> finish(Outputs& outputs) && {
    for (size_t i = 0; outputs.form() == Outputs::Form::Functional && i < Outputs::kMost; ++i) {
      if (outputs[i].defined()) {
        add_result(i, outputs[i]);
      }
    }
    return is_whole_ && has_seen_all_ ? std::optional(std::move(recording_)) : std::nullopt;
  }

  const Key key;

 private:
  size_t number_of(const engine::Buffer* buffer) const {
    return std::ranges::find(buffers_, buffer,
                             [](const auto& weak) { return weak._unsafe_get_target(); }) -
           buffers_.begin();
  }

  void add_result(size_t output, const at::Tensor& tensor) {
    std::optional<size_t> number;
    if (tensor.storage().nbytes() > 0) {
      number = number_of(runtime::own_buffer(tensor.storage().data_ptr()));
      is_whole_ &= number >= arguments_ && number < buffers_.size() &&
                   std::ranges::count(recording_.results, number, &Recording::Result::buffer) == 0;
    }
    is_whole_ &= tensor.is_privateuseone() && tensor.device().index() == device_ &&
                 tensor.storage_offset() == 0 && !tensor.is_conj() && !tensor.is_neg() &&
                 tensor.is_non_overlapping_and_dense() &&
                 tensor.nbytes() == tensor.storage().nbytes();
    recording_.results.push_back({output, at::DimVector(tensor.sizes()),
                                  at::DimVector(tensor.strides()), tensor.scalar_type(), number});
  }

  const int device_;
  // Weak, so that temporaries die as they would, but leave no address for another to take.
  std::vector<c10::weak_intrusive_ptr<engine::Buffer>> buffers_;
  size_t arguments_;
  Recording recording_;
  bool is_whole_ = true;
};

Replay::Replay(const void* overload, bool is_pure) {
  if (is_pure && !c10::WarningUtils::get_warnAlways()) {
    key_ = &recordings().key;
    key_->clear();
    key_->add_words(overload, c10::get_default_dtype_as_scalartype());
  }
}

Replay::~Replay() = default;

void Replay::add(const at::Tensor& tensor) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  key_->add_words(impl.key_set().raw_repr());
  if (!tensor.defined()) {
    return;
  }
  if (impl.is_wrapped_number() && impl.is_cpu() && !tensor.is_complex()) {
    key_->add_words(tensor.scalar_type());
    key_->add_bytes(static_cast<const std::byte*>(impl.data()), impl.itemsize());
    return;
  }
  engine::Buffer* buffer = impl.has_storage() && !has_names(tensor)
                               ? runtime::own_buffer(impl.unsafe_storage().data_ptr())
                               : nullptr;
  if (buffer == nullptr || (device_ >= 0 && impl.device().index() != device_)) {
    key_ = nullptr;
    return;
  }
  device_ = impl.device().index();
  const size_t number = std::ranges::find(buffers_, buffer) - buffers_.begin();
  if (number == buffers_.size()) {
    buffers_.push_back(buffer);
  }
  const at::IntArrayRef sizes = impl.sizes();
  const at::IntArrayRef strides = impl.strides();
  key_->add_words(sizes.size() << 32 | number << 24 | device_ << 16 |
                      impl.is_wrapped_number() << 8 | static_cast<int>(tensor.scalar_type()),
                  impl.storage_offset(), buffer->bytes());
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    key_->add_words(sizes[dim], strides[dim]);
  }
}

void Replay::add(const at::Scalar& number) {
  const at::ScalarType type = number.type();
  key_->add_words(type);
  if (type == at::kDouble) {
    add(number.toDouble());
  } else if (type == at::kLong || type == at::kBool) {
    add(number.toLong());
  } else {
    key_ = nullptr;
  }
}

void Replay::add(const c10::IValue& value) {
  if (value.isTensor()) {
    add(value.toTensor());
  } else if (value.isNone()) {
    key_->add_words(-1);
  } else if (value.isScalar()) {
    add(value.toScalar());
  } else if (value.isIntList()) {
    key_->add_words(-2);
    add(at::IntArrayRef(value.toDimVector()));
  } else if (value.isOptionalTensorList()) {
    key_->add_words(value.toListRef().size());
    for (const c10::IValue& index : value.toListRef()) {
      // A mask's count is data.
      key_ = index.isTensor() && index.toTensor().defined() && index.toTensor().itemsize() == 1
                 ? nullptr
                 : key_;
      describe(index);
    }
  } else if (value.isString()) {
    add(std::string_view(value.toStringRef()));
  } else if (value.isBoolList()) {
    for (const bool each : value.toBoolList()) {
      key_->add_words(each);
    }
  } else {
    key_ = nullptr;
  }
}

bool Replay::look_up(Outputs& outputs) {
  if (device_ < 0) {
    return false;
  }
  Recordings& all = recordings();
  const std::optional<Recording>* known = all.known.find(*key_);
  if (known == nullptr) {
    const size_t hash = Key::Hash()(*key_);
    if (std::exchange(all.seen[hash % all.seen.size()], hash) == hash &&
        !engine::RecordObserver::exists()) {
      capture_ = std::make_unique<Capture>(*this);
    }
    return false;
  }
  if (!*known) {
    return false;
  }
  const Recording& recording = **known;
  const size_t arguments = buffers_.size();
  buffers_.resize(arguments + recording.new_bytes.size());
  for (const auto& [output, sizes, strides, type, buffer] : recording.results) {
    outputs[output] = create_result(sizes, strides, type, runtime::to_c10(device_));
    if (buffer) {
      buffers_[*buffer] = runtime::own_buffer(outputs[output].storage().data_ptr());
    }
  }
  engine::Device& device = engine::device(device_);
  c10::SmallVector<engine::BufferRef, 4> temporaries;
  for (size_t i = arguments; i < buffers_.size(); ++i) {
    if (buffers_[i] == nullptr) {
      buffers_[i] = temporaries
                        .emplace_back(c10::make_intrusive<engine::Buffer>(
                            device.pool, recording.new_bytes[i - arguments]))
                        .get();
      buffers_[i]->mark_dead();
    }
  }
  const Stream stream = runtime::current_stream(device_);
  for (size_t i = 0; i < recording.nodes.size(); ++i) {
    engine::Node node = recording.nodes[i];
    for (const size_t number : recording.buffers_of_nodes[i]) {
      node.buffers.push_back(engine::BufferRef::reclaim_copy(buffers_[number]));
    }
    engine::record(std::move(node), stream);
  }
  ++all.replays;
  return true;
}

void Replay::remember(Outputs& outputs) {
  const std::unique_ptr<Capture> capture = std::move(capture_);
  std::optional<Recording> recording = std::move(*capture).finish(outputs);
  const size_t weight = recording ? std::max<size_t>(1, recording->nodes.size()) : 1;
  recordings().known.find_or_make(capture->key, [&] { return std::move(recording); }, weight);
}

int64_t replay_count() { return recordings().replays; }

}  // namespace ext::aten
