#include "engine/passes/segments.h"

#include <algorithm>
#include <memory>

namespace ext::engine {

size_t length_of_first_segment(std::span<const Node> nodes) {
  return std::ranges::find_if(nodes.subspan(1), &Node::takes_whole_arrays) - nodes.begin();
}

size_t start_of_last_segment(std::span<const Node> nodes) {
  size_t end = nodes.size();
  while (end > 1 && !nodes[end - 1].takes_whole_arrays()) {
    --end;
  }
  return std::max<size_t>(end, 1) - 1;
}

void drop_unread(std::vector<Node>& nodes) {
  for (size_t index = nodes.size(); index-- > 0;) {
    Node& node = nodes[index];
    bool is_read = false;
    for_each_written(node.kernel, [&](int written) {
      const BufferRef& buffer = node.buffers[written];
      is_read |= !buffer->is_dead() || buffer.use_count() > 1;
    });
    if (!is_read && !node.may_raise()) {
      node.buffers.clear();
      node.kernel.numel = 0;
    }
  }
  erase_spent(nodes);
}

// Not by assignment, which may allocate in a SmallVector that was moved from, and must not throw.
void erase_spent(std::vector<Node>& nodes) {
  size_t kept = 0;
  for (Node& node : nodes) {
    if (node.kernel.numel == 0) {
      continue;
    }
    if (Node* place = &nodes[kept++]; place != &node) {
      std::destroy_at(place);
      std::construct_at(place, std::move(node));
    }
  }
  nodes.erase(nodes.begin() + kept, nodes.end());
}

}  // namespace ext::engine
