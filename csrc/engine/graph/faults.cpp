#include "engine/graph/faults.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <atomic>
#include <vector>

#include "targets/support/forks.h"

namespace ext::engine {
namespace {

ForkSafeMutex messages_mutex(LockRank::Leaf);
// By code. Never destroyed: other threads may outlive static destructors.
auto& messages = *new std::vector<std::pair<std::string, Fault>>{{"no fault", Fault::Runtime}};

}  // namespace

uint32_t fault_code(std::string_view message, Fault fault) {
  const std::scoped_lock lock(messages_mutex);
  const auto is_same = [&](const auto& known) {
    return known.first == message && known.second == fault;
  };
  const size_t code = std::ranges::find_if(messages, is_same) - messages.begin();
  if (code == messages.size()) {
    messages.emplace_back(message, fault);
  }
  return code;
}

void throw_if_faulted(uint32_t& word) {
  const std::atomic_ref code(word);
  if (code.load() == 0) {
    return;
  }
  if (const uint32_t taken = code.exchange(0)) {
    const std::scoped_lock lock(messages_mutex);
    const auto& [message, fault] = messages.at(taken);
    TORCH_CHECK_INDEX(fault != Fault::Index, message);
    TORCH_CHECK(false, message);
  }
}

}  // namespace ext::engine
