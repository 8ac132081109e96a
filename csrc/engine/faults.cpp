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
  std::vector<std::pair<std::string, Fault>> by_code{{"no fault", Fault::Runtime}};
};

Messages& messages() {
  static auto* const instance = new Messages;
  return *instance;
}

}  // namespace

uint32_t fault_code(std::string_view message, Fault fault) {
  auto& [mutex, by_code] = messages();
  const std::scoped_lock lock(mutex);
  const size_t code = std::ranges::find_if(by_code,
                                           [&](const auto& known) {
                                             return known.first == message && known.second == fault;
                                           }) -
                      by_code.begin();
  if (code == by_code.size()) {
    by_code.emplace_back(message, fault);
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
    const auto& [message, fault] = messages().by_code.at(taken);
    TORCH_CHECK_INDEX(fault != Fault::Index, message);
    TORCH_CHECK(false, message);
  }
}

}  // namespace ext::engine
