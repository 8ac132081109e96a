#include "engine/passes/segments.h"

#include <algorithm>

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
  std::erase_if(nodes, [](const Node& node) { return node.kernel.numel == 0; });
}

}  // namespace ext::engine
