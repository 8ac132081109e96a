#include "engine/passes/epilogue.h"

#include <algorithm>

#include "engine/passes/distinct_ops.h"
#include "engine/passes/fuser.h"

namespace ext::engine {
namespace {

bool is_epilogue_of(const Node& node, const Node& map) {
  const Reduction* reduction = node.reduction();
  if (reduction == nullptr || !map.is_map() || map.is_transfer || map.may_raise() ||
      map.kernel.numel != node.kernel.results()) {
    return false;
  }
  const Program& finish = reduction->finish;
  const Program& more = map.kernel.body;
  if (finish.code.size() + more.code.size() > target().limits().instructions / 4 ||
      finish.accesses.size() + more.accesses.size() > target().limits().streams / 2 ||
      !shape_of(finish).include(map.shape()) || !ops_fit_one_launch(node, map)) {
    return false;
  }
  // Results are finished while others are still being added up, so the two may meet only there.
  bool reads_a_result = false;
  for (const Footprint& earlier : node.footprints()) {
    const bool is_in_finish = std::ranges::any_of(
        finish.accesses, [&](const Access& access) { return &access == earlier.access; });
    for (const Footprint& later : map.footprints()) {
      if (earlier.buffer == later.buffer && (earlier.is_store || later.is_store)) {
        if (!is_in_finish || !later.is_elementwise || earlier.access->span > 0 ||
            !same_elements(*earlier.access, *later.access)) {
          return false;
        }
        reads_a_result |= earlier.is_store && !later.is_store;
      }
    }
  }
  return reads_a_result;
}

}  // namespace

bool absorb_epilogues(std::vector<Node>& nodes) {
  size_t kept = 0;
  for (size_t next = 0; next < nodes.size(); ++next) {
    if (kept > 0 && is_epilogue_of(nodes[kept - 1], nodes[next])) {
      Fuser fuser;
      fuser.add(nodes[kept - 1]);
      fuser.add_epilogue(nodes[next]);
      nodes[kept - 1] = fuser.finish();
    } else if (kept++ != next) {
      nodes[kept - 1] = std::move(nodes[next]);
    }
  }
  const bool any = kept < nodes.size();
  nodes.resize(kept);
  return any;
}

}  // namespace ext::engine
