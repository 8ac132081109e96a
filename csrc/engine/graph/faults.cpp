#include "engine/graph/faults.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <vector>

#include "targets/support/forks.h"

namespace ext::engine {
namespace {

ForkSafeMutex messages_mutex(LockRank::Leaf);
// By code. Never destroyed: other threads may outlive static destructors.
auto& messages = *new std::vector<std::pair<std::string, Fault>>;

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

void throw_fault(uint32_t code, int64_t size, int64_t index) {
  std::unique_lock<std::mutex> lock(messages_mutex);
  auto [message, fault] = messages.at(code);
  lock.unlock();
  if (size > 0) {
    message += c10::str("(): index ", index, " is out of bounds for size ", size);
  }
  TORCH_CHECK_INDEX(fault != Fault::Index, message);
  TORCH_CHECK(false, message);
}

}  // namespace ext::engine
