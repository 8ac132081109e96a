// torch.set_flush_denormal, which is a mode of the processor for one thread.
#pragma once

#include <limits>

namespace ext {

inline bool flushes_denormals() {
  const volatile float least = std::numeric_limits<float>::denorm_min();
  return least == 0;
}

// Gives this thread the mode for a scope.
class DenormalMode {
 public:
  explicit DenormalMode(bool flushes) : earlier_(flushes_denormals()) { set(flushes); }
  DenormalMode(const DenormalMode&) = delete;
  DenormalMode& operator=(const DenormalMode&) = delete;
  ~DenormalMode() { set(earlier_); }

 private:
  static void set(bool flushes);

  bool earlier_;
};

}  // namespace ext
