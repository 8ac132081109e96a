#include "engine/passes/long_windows.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <vector>

#include "engine/passes/seams.h"

namespace ext::engine {
namespace {

// These are slow for their code, and little fuses across them.
bool jumps_or_waits(const Kernel& kernel) {
  return kernel.as<Scan>() != nullptr || kernel.as<Scatter>() != nullptr ||
         std::ranges::count(kernel.body.code, Op::Gather, &Instruction::op) > 0;
}

}  // namespace

size_t fewest_nodes_to_cut(const Kernel& kernel) { return jumps_or_waits(kernel) ? 16 : 64; }

double additions_of(const Kernel& kernel) {
  constexpr int kCostOfAJump = 96;
  constexpr int kCostOfAFold = 16;
  int cost = jumps_or_waits(kernel) ? kCostOfAJump : kernel.folding() != nullptr ? kCostOfAFold : 0;
  for (const Instruction& instruction : kernel.body.code) {
    cost += cost_of(instruction.op);
  }
  return static_cast<double>(kernel.numel) * cost;
}

size_t nodes_to_start(std::span<const Node> nodes, double additions) {
  constexpr double kAdditionsForALiveByte = 16;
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
  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): it only adds whole numbers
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
  // The last quarter stays, since the caller may still hold its temporaries.
  const auto latest_best =
      std::min_element(crossing.rbegin() + nodes.size() / 4, crossing.rend() - nodes.size() / 2);
  return crossing.rend() - latest_best - 1;
}

size_t nodes_before_a_seam(std::span<const Node> nodes) {
  std::vector<const Node*> all(nodes.size());
  std::iota(all.begin(), all.end(), nodes.data());
  // The last ones stay, since the caller may still hold their temporaries.
  return Seams(all).best(nodes.size() * 3 / 4, nodes.size() * 15 / 16);
}

}  // namespace ext::engine
