// What cuBLAS's entry points share.
#pragma once

#include <list>

#include "libraries/entry.h"

namespace sim::cublas {

// cublasStatus_t.
enum class Result : int {
  Success = 0,
  NotInitialized = 1,
  AllocFailed = 3,
  InvalidValue = 7,
  ExecutionFailed = 13,
  NotSupported = 15,
};

struct Handle {
  Device* context;
  Stream* stream = nullptr;
  int math_mode = 0;
  Operand workspace = {"workspace", 0, 0};
};

inline std::list<Handle> handles;

inline Result answer(const char* entry_point, const std::function<void()>& body) {
  return static_cast<Result>(status_of(entry_point, body));
}

inline void check(bool condition, const char* reason, Result result = Result::InvalidValue) {
  refuse_unless(condition, reason, static_cast<int>(result));
}

inline Handle& checked(Handle* handle) {
  check(is_among(handle, handles), "unknown handle", Result::NotInitialized);
  return *handle;
}

inline void check_context(Handle* handle) {
  check(checked(handle).context == context_of_thread(), "the handle's context is not current",
        Result::ExecutionFailed);
}

}  // namespace sim::cublas
