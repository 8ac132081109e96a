#include "engine/faults.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

namespace ext::engine {
namespace {

struct Messages {
  std::mutex mutex;
  std::vector<const char*> by_code{"no fault"};
};

Messages& messages() {
  static auto* const instance = new Messages;
  return *instance;
}

}  // namespace

uint32_t fault_code(const char* message) {
  auto& [mutex, by_code] = messages();
  const std::scoped_lock lock(mutex);
  const size_t code = std::ranges::find(by_code, message) - by_code.begin();
  if (code == by_code.size()) {
    by_code.push_back(message);
  }
  return code;
}

void throw_if_faulted(uint32_t& word) {
  const std::atomic_ref code(word);
  if (code.load() == 0) {
    return;
  }
  if (const uint32_t taken = code.exchange(0)) {
    const std::scoped_lock lock(messages().mutex);
    TORCH_CHECK(false, messages().by_code.at(taken));
  }
}

}  // namespace ext::engine
