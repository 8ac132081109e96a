// Names what a thread is doing, for explain() and profilers.
#pragma once

#include <utility>

namespace ext::engine {

// The outermost one on a thread counts, so an operator written with others keeps its own name.
class Call {
 public:
  // The name must never be freed.
  explicit Call(const char* name) : name_(name) {
    if (outermost_ == nullptr) {
      outermost_ = this;
    }
    ++outermost_->depth_;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    if (--outermost_->depth_ == 0) {
      outermost_ = nullptr;
    }
  }

  static const char* name() { return outermost_ != nullptr ? outermost_->name_ : "unnamed"; }
  // For an operator that users know by another name. It does nothing within another operator.
  static void rename(const char* name) {
    if (outermost_->depth_ == 1) {
      outermost_->name_ = name;
    }
  }
  // True only for the first piece of work that a call records.
  static bool begins_work() {
    return outermost_ == nullptr || !std::exchange(outermost_->has_worked_, true);
  }

 private:
  static constinit inline thread_local Call* outermost_ = nullptr;

  const char* name_;
  int depth_ = 0;
  bool has_worked_ = false;
};

}  // namespace ext::engine
