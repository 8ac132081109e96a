// Picks the process's target.
#include <c10/util/Exception.h>

#include <atomic>

#include "targets/cuda/compile/disk_cache.h"
#include "targets/cuda/cuda_target.h"
#include "targets/cuda/libraries/driver.h"
#include "targets/host/host_target.h"
#include "targets/support/forks.h"
#include "targets/support/settings.h"

namespace ext {
namespace {

enum class Wish { Auto, Cuda, Host };

struct Choice {
  std::unique_ptr<Target> target;
  std::string reason;
};

ForkSafeMutex choice_mutex(LockRank::Start);
// Leaked: tensors outlive static destructors.
std::atomic<const Choice*> chosen = nullptr;

Choice choose() {
  // Those of both targets, or a mistake would show only on the next machine.
  host::wanted_devices();
  cuda::cache_limit();
  warn_of_unknown_settings();
  const auto wish = static_cast<Wish>(read_choice("TORCH_EXT_TARGET", {"auto", "cuda", "host"}));
  if (wish == Wish::Host) {
    return {host::create_target(), "TORCH_EXT_TARGET is host"};
  }
  try {
    return {cuda::create_target(),
            wish == Wish::Cuda ? "TORCH_EXT_TARGET is cuda" : "a GPU is usable"};
  } catch (const c10::Error& error) {
    const std::string& cause = error.msg();
    TORCH_CHECK(wish == Wish::Auto, "TORCH_EXT_TARGET is cuda, but ", cause);
    if (dynamic_cast<const cuda::NoGpu*>(&error) == nullptr) {
      TORCH_WARN("torch_ext runs on the host, not on the GPU, because ", cause,
                 " Set TORCH_EXT_TARGET=host to silence this warning.");
    }
    return {host::create_target(), cause};
  }
}

const Choice& choice() {
  if (chosen == nullptr) {
    const std::scoped_lock lock(choice_mutex);
    if (chosen == nullptr) {
      chosen = new Choice(choose());
    }
  }
  return *chosen;
}

}  // namespace

Target& target() { return *choice().target; }

bool is_target_chosen() { return chosen != nullptr; }

std::string why_this_target() { return choice().reason; }

}  // namespace ext
