// Cuts a kernel's scratch into aligned parts.
#pragma once

#include <cstddef>
#include <utility>

#include "targets/ir/layout.h"

namespace ext {

// Without memory it only adds up their sizes.
class ScratchParts {
 public:
  static constexpr int64_t kAlignment = 256;

  explicit ScratchParts(std::byte* memory = nullptr) : memory_(memory) {}

  template <class T = std::byte>
  T* take(int64_t count) {
    const size_t start = std::exchange(bytes_, bytes_ + round_up(count * sizeof(T), kAlignment));
    return memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + start);
  }
  size_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  size_t bytes_ = 0;
};

}  // namespace ext
