#include "runtime/autograd_threads.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/empty.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/engine.h>

#include "engine/schedule/device.h"
#include "targets/support/forks.h"

namespace ext::runtime {
namespace {

// Reaches the protected members of the process's engine.
struct Autograd : torch::autograd::Engine {
  // The pool is made just before the devices are counted.
  static bool has_begun() {
    return get_default_engine().*(&Autograd::thread_pool_shared_) != nullptr;
  }
  static bool has_threads() {
    return !(get_default_engine().*(&Autograd::device_ready_queues_)).empty();
  }
  static void start_threads() { (get_default_engine().*(&Autograd::start_device_threads))(); }
};

ForkSafeMutex mutex(LockRank::Leaf);  // guards these three
bool has_counted = Autograd::has_begun();
bool has_missed_us = has_counted;
bool needs_threads = false;

// A backward pass runs on autograd's thread, for the one that made the forward pass.
uint64_t thread_of_forward_pass() {
  const auto node = torch::autograd::get_current_node();
  return node ? node->thread_id() : at::RecordFunction::currentThreadId();
}

[[maybe_unused]] const bool names_threads = (engine::calling_thread = thread_of_forward_pass, true);

}  // namespace

bool hides_devices_from_autograd() {
  const std::scoped_lock lock(mutex);
  if (has_counted || !Autograd::has_begun()) {
    return false;
  }
  has_counted = true;
  // Threads that start for torch.cuda cannot be added to later.
  has_missed_us = !needs_threads && !at::detail::getCUDAHooks().hasCUDA();
  return has_missed_us;
}

void ensure_autograd_threads() {
  [[maybe_unused]] static const bool done = [] {
    std::unique_lock<std::mutex> lock(mutex);
    needs_threads = true;
    const bool is_late = has_missed_us;
    lock.unlock();
    if (is_late && !Autograd::has_threads()) {
      Autograd::start_threads();
    }
    return true;
  }();
}

void wait_for_autograd_threads() {
  const c10::InferenceMode ordinary_tensors(false);
  for (c10::DeviceIndex index = 0; index < Target::kMaxDevices; ++index) {
    if (engine::is_started(index) && Autograd::has_threads()) {
      // A thread takes passes in turn, and this one holds nothing of Python's.
      const at::Tensor nothing = at::empty({0}, at::Device(at::kPrivateUse1, index));
      const at::Tensor leaf = nothing.detach().requires_grad_();
      torch::autograd::grad({leaf}, {leaf}, {nothing});
    }
  }
}

}  // namespace ext::runtime
