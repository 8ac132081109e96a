#include "engine/passes/seams.h"

#include <c10/util/hash.h>

#include <algorithm>
#include <unordered_map>

namespace ext::engine {

Seams::Seams(std::span<const Node* const> nodes) : seams_(nodes.size() + 1) {
  constexpr size_t kNodesInView = 8;
  std::unordered_map<const Buffer*, size_t> last_uses;  // of what the nodes have written
  std::vector<int64_t> changes(seams_.size() + 1);
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const Footprint& footprint : nodes[index]->footprints()) {
      if (footprint.is_store) {
        last_uses[footprint.buffer] = index;
      } else if (const auto use = last_uses.find(footprint.buffer); use != last_uses.end()) {
        changes[std::exchange(use->second, index) + 1] += footprint.buffer->bytes();
        changes[index + 1] -= footprint.buffer->bytes();
      }
    }
    uint64_t code = 0;
    for (const Instruction& instruction : nodes[index]->kernel.body.code) {
      code = c10::hash_combine(code, static_cast<size_t>(instruction.op));
    }
    for (size_t seam = index + 1 - std::min(index + 1, kNodesInView); seam <= index; ++seam) {
      seams_[seam].surroundings = c10::hash_combine(seams_[seam].surroundings, code);
    }
  }
  int64_t bytes = 0;
  for (size_t seam = 0; seam < seams_.size(); ++seam) {
    seams_[seam].crossing_bytes = bytes += changes[seam];
  }
}

// The last among equals.
size_t Seams::best(size_t first, size_t last) const {
  size_t best = last;
  for (size_t seam = last; seam-- > first;) {
    best = seams_[seam] < seams_[best] ? seam : best;
  }
  return best;
}

}  // namespace ext::engine
