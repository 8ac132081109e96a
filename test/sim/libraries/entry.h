// How the stand-ins for NVIDIA's libraries refuse a call.
#pragma once

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "driver/library_api.h"

namespace sim {

struct Refusal : std::runtime_error {
  Refusal(int status, const char* reason) : std::runtime_error(reason), status(status) {}

  int status;
};

inline void refuse_unless(bool condition, const char* reason, int status) {
  if (!condition) {
    throw Refusal(status, reason);
  }
}

// Runs an entry point's body under the library's lock. Success is 0 in all of them.
inline int status_of(const char* entry_point, const std::function<void()>& body) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  try {
    body();
    return 0;
  } catch (const Refusal& refusal) {
    std::fprintf(stderr, "CUDA simulator: %s: %s\n", entry_point, refusal.what());
    return refusal.status;
  }
}

// Null if there is none.
inline Device* context_of_thread() {
  Device* context = nullptr;
  cuCtxGetCurrent(&context);
  return context;
}

bool is_among(const auto* handle, const auto& handles) {
  return std::ranges::any_of(handles, [&](const auto& known) { return &known == handle; });
}

}  // namespace sim
