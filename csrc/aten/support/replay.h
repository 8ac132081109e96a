// Remembers what a pure operator recorded, so that a call with like arguments skips its checks and
// the building of its program.
//
// Pure means that its work, results' shapes and errors depend only on the arguments' metadata and
// numbers, and on the settings in `Replay`'s key. It reads no data and no generator, and warns
// at most once.
#pragma once

#include <ATen/core/ivalue.h>

#include <memory>

#include "aten/support/outputs.h"
#include "engine/memory/buffer.h"
#include "targets/ir/key.h"

namespace ext::aten {

// One call.
class Replay {
 public:
  // `overload` is any address that only this one has.
  Replay(const void* overload, bool is_pure);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  template <class... Args>
  void describe(const Args&... arguments) {
    ((key_ != nullptr ? add(arguments) : void()), ...);
  }

  // True if the work is recorded, and the outputs made. Otherwise the operator must run.
  bool play(Outputs& outputs) { return key_ != nullptr && look_up(outputs); }
  // After it has run, and not thrown.
  void keep(Outputs& outputs) {
    if (capture_ != nullptr) {
      remember(outputs);
    }
  }

 private:
  class Capture;

  void add(const at::Tensor& tensor);
  void add(const at::Scalar& number);
  void add(const c10::IValue& value);
  void add(at::IntArrayRef numbers) { key_->add_bytes(numbers.data(), numbers.size()); }
  void add(std::string_view text) { key_->add_bytes(text.data(), text.size()); }
  void add(double number) { key_->add_words(std::bit_cast<uint64_t>(number)); }
  void add(at::OptionalIntArrayRef numbers) {
    add(numbers ? std::optional(*numbers) : std::nullopt);
  }
  template <class T>
  void add(const std::optional<T>& argument) {
    key_->add_words(argument.has_value());
    if (argument) {
      add(*argument);
    }
  }
  template <class T>
  void add(const T& argument) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      key_->add_words(argument);
    } else {
      key_ = nullptr;
    }
  }

  bool look_up(Outputs& outputs);
  void remember(Outputs& outputs);

  Key* key_ = nullptr;                            // null once the call is known not to be replayed
  c10::SmallVector<engine::Buffer*, 6> buffers_;  // of the arguments, each once
  int device_ = -1;
  std::unique_ptr<Capture> capture_;
};

// How many calls were replayed on this thread.
int64_t replay_count();

}  // namespace ext::aten
