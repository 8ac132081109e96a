#include "engine/passes/long_windows.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <vector>

namespace ext::engine {

double additions_of(const Kernel& kernel) {
  int cost = 0;
  for (const Instruction& instruction : kernel.body.code) {
    cost += cost_of(instruction.op);
  }
  return static_cast<double>(kernel.numel) * cost;
}

size_t nodes_to_start(std::span<const Node> nodes, double additions) {
  constexpr double kAdditionsForALiveByte = 16;
  // The caller may still hold their temporaries.
  constexpr size_t kNodesToKeep = kFewestNodesToCut / 4;
  if (nodes.size() < kFewestNodesToCut) {
    return 0;
  }
  struct Life {
    size_t first;
    size_t last;
  };
  std::unordered_map<const Buffer*, Life> lives;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const BufferRef& buffer : nodes[index].buffers) {
      lives.try_emplace(buffer.get(), Life{index, index}).first->second.last = index;
    }
  }

  double live_bytes = 0;
  std::vector<int64_t> crossing(nodes.size() + 1);  // the bytes that a cut before each node writes
  for (const auto& [buffer, life] : lives) {
    const bool is_dead = buffer->is_dead();
    live_bytes += is_dead ? 0 : static_cast<double>(buffer->bytes());
    if (!buffer->has_memory()) {
      crossing[life.first + 1] += buffer->bytes();
      crossing[is_dead ? life.last + 1 : nodes.size()] -= buffer->bytes();
    }
  }
  if (additions < kAdditionsForALiveByte * live_bytes) {
    return 0;
  }
  std::partial_sum(crossing.begin(), crossing.end(), crossing.begin());
  const auto latest_best =
      std::min_element(crossing.rbegin() + kNodesToKeep, crossing.rend() - nodes.size() / 2);
  return crossing.rend() - latest_best - 1;
}

}  // namespace ext::engine
