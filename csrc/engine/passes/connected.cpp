#include "engine/passes/connected.h"

#include <unordered_map>
#include <unordered_set>

namespace ext::engine {

std::vector<Node> take_unconnected(std::vector<Node>& nodes, const Buffer& buffer,
                                   bool is_written) {
  std::unordered_set<const Buffer*> written;
  std::unordered_map<const Buffer*, std::vector<size_t>> users;
  for (size_t index = 0; index < nodes.size(); ++index) {
    const Node& node = nodes[index];
    for_each_written(node.kernel, [&](int slot) { written.insert(node.buffers[slot].get()); });
    for (const BufferRef& used : node.buffers) {
      users[used.get()].push_back(index);
    }
  }
  if (is_written) {
    written.insert(&buffer);
  }

  std::vector<bool> is_connected(nodes.size());
  std::vector<const Buffer*> to_follow{&buffer};
  while (!to_follow.empty()) {
    const Buffer* next = to_follow.back();
    to_follow.pop_back();
    if (written.erase(next) == 0) {
      continue;
    }
    for (const size_t index : users[next]) {
      is_connected[index] = true;
      for (const BufferRef& used : nodes[index].buffers) {
        to_follow.push_back(used.get());
      }
    }
  }

  std::vector<Node> connected;
  std::vector<Node> others;
  connected.reserve(nodes.size());
  others.reserve(nodes.size());
  for (size_t index = 0; index < nodes.size(); ++index) {
    (is_connected[index] ? connected : others).push_back(std::move(nodes[index]));
  }
  nodes = std::move(connected);
  return others;
}

}  // namespace ext::engine
