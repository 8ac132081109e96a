// Whether a fallback is allowed, and its count.
#include "aten/dispatch/fallback_policy.h"

#include <atomic>
#include <set>

#include "aten/support/fallback.h"
#include "targets/support/forks.h"
#include "targets/support/settings.h"

namespace ext::aten {
namespace {

enum class Mode { Warn, Error, Allow };
constexpr std::array<std::string_view, 3> kModeNames{"warn", "error", "allow"};

struct FallbackPolicy {
  Mode mode = static_cast<Mode>(read_choice("TORCH_EXT_FALLBACK", kModeNames));
  std::map<std::string, int64_t> counts;
  std::set<std::string> warned_about;
};

ForkSafeMutex policy_mutex(LockRank::Leaf);
std::atomic<FallbackWarner> fallback_warner = nullptr;

FallbackPolicy& policy() {
  static auto* const instance = new FallbackPolicy;
  return *instance;
}

}  // namespace

void note_fallback(const std::string& op) {
  std::unique_lock<std::mutex> lock(policy_mutex);
  TORCH_CHECK_NOT_IMPLEMENTED(
      policy().mode != Mode::Error, op,
      " has no kernel on the ext device for these arguments, and TORCH_EXT_FALLBACK=error "
      "forbids running it on the CPU. Set TORCH_EXT_FALLBACK to warn or allow to permit that.");
  ++policy().counts[op];
  const bool should_warn = policy().mode == Mode::Warn && policy().warned_about.insert(op).second;
  lock.unlock();
  if (should_warn) {
    const std::string message =
        op +
        " has no kernel on the ext device for these arguments, so it falls back to the CPU, "
        "which is slow. Set TORCH_EXT_FALLBACK=allow to silence this warning.";
    if (const FallbackWarner warn = fallback_warner; warn == nullptr || !warn(message)) {
      TORCH_WARN(message);
    }
  }
}

void set_fallback_warner(FallbackWarner warner) { fallback_warner = warner; }

std::string set_fallback_mode(const std::string& mode) {
  const auto wanted = static_cast<Mode>(parse_choice("The fallback mode", mode, kModeNames));
  const std::scoped_lock lock(policy_mutex);
  return std::string(kModeNames[static_cast<int>(std::exchange(policy().mode, wanted))]);
}

std::map<std::string, int64_t> fallback_counts() {
  const std::scoped_lock lock(policy_mutex);
  return policy().counts;
}

void reset_fallback_counts() {
  const std::scoped_lock lock(policy_mutex);
  policy().counts.clear();
}

}  // namespace ext::aten
