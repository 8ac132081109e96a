// The rules go by costs and layouts, not by sizes, so that a new size needs no new kernel.
#include "engine/passes/recompute.h"

#include <algorithm>
#include <cstdlib>

#include "engine/passes/distinct_ops.h"
#include "engine/passes/fuser.h"
#include "engine/passes/relayout.h"

namespace ext::engine {
namespace {

// In additions for each element: what writing an array and reading it again takes about as long as,
// and what a broadcast may repeat. A factory may cost twice that.
constexpr int kCostOfMemory = 32;
constexpr int kCostToRepeat = 8;
// Each is slower than writing the temporary would be.
constexpr int kMaxStridedLoads = 2;

// Positions among the nodes, in order.
struct Users {
  c10::SmallVector<size_t, 2> readers;
  c10::SmallVector<size_t, 2> writers;
};

bool is_strided(const Access& access) {
  const auto& dims = access.layout.dims();
  return access.buffer != Access::kNoBuffer && !dims.empty() && std::abs(dims[0].stride) > 1;
}

class Recomputation {
 public:
  Recomputation(std::vector<Node>& nodes, size_t slots) : nodes_(nodes), users_(slots) {
    for (size_t position = 0; position < nodes.size(); ++position) {
      for (const Footprint& footprint : nodes[position].footprints()) {
        Users& users = users_[footprint.buffer->planning.slot];
        auto& list = footprint.is_store ? users.writers : users.readers;
        if (list.empty() || list.back() != position) {
          list.push_back(position);
        }
      }
    }
  }

  // Into all of its readers or none, as it would otherwise be written anyway.
  bool take_into_readers(size_t position) {
    const Node& map = nodes_[position];
    const Footprints footprints = map.footprints();
    if (!map.is_map() || map.is_transfer || map.may_raise() ||
        std::ranges::count(footprints, true, &Footprint::is_store) != 1) {
      return false;
    }
    const Footprint& store = footprints.back();
    const Users& users = users_[store.buffer->planning.slot];
    const std::span readers(std::ranges::upper_bound(users.readers, position), users.readers.end());
    if (!store.is_elementwise || !store.buffer->planning.is_temporary ||
        users.writers.back() != position || readers.empty() ||
        !inputs_last(position, footprints, readers.back())) {
      return false;
    }
    Reading reading;
    std::vector<Node> merged;
    for (const size_t reader : readers) {
      std::optional<Node> node = with_map(nodes_[reader], map, store, reading);
      if (!node || !is_worth_it(map, reading)) {
        return false;
      }
      merged.push_back(*std::move(node));
    }
    for (size_t i = 0; i < readers.size(); ++i) {
      nodes_[readers[i]] = std::move(merged[i]);
    }
    return true;
  }

 private:
  struct Reading {
    int views = 0;
    int64_t elements = 0;
    bool repeats = false;
  };

  static bool is_worth_it(const Node& map, const Reading& reading) {
    int cost = -1;  // for the store
    for (const Instruction& instruction : map.kernel.body.code) {
      cost += cost_of(instruction.op);
    }
    const bool is_factory = map.buffers.size() == 1;
    return (!reading.repeats || cost <= kCostToRepeat * (is_factory ? 2 : 1)) &&
           (reading.elements <= map.kernel.numel || (reading.views - 1) * cost <= kCostOfMemory);
  }

  // Whether the map's inputs are unchanged until a later node has run, and worth keeping so long.
  bool inputs_last(size_t position, const Footprints& footprints, size_t until) const {
    size_t kept_bytes = 0;
    for (const Footprint& load : std::span(footprints).first(footprints.size() - 1)) {
      const Users& users = users_[load.buffer->planning.slot];
      const size_t* writer = std::ranges::lower_bound(users.writers, position);
      if (writer != users.writers.end() && *writer <= until) {
        return false;
      }
      kept_bytes += load.buffer->planning.is_temporary ? load.buffer->bytes() : 0;
    }
    return until == position + 1 || kept_bytes <= footprints.back().buffer->bytes();
  }

  static std::optional<Node> with_map(const Node& reader, const Node& map, const Footprint& store,
                                      Reading& reading) {
    std::vector<Node> views;
    CommonShape shape = reader.shape();
    size_t instructions = reader.kernel.body.code.size();
    for (const Footprint& load : reader.footprints()) {
      if (load.buffer != store.buffer) {
        continue;
      }
      std::optional<Node> view =
          load.is_elementwise ? seen_through(map, *store.access, *load.access) : std::nullopt;
      instructions += map.kernel.body.code.size();
      if (!view || instructions > target().limits().instructions ||
          !ops_fit_one_launch(reader, map)) {
        return std::nullopt;
      }
      const auto& accesses = view->kernel.body.accesses;
      if (std::ranges::count_if(accesses, is_strided) > kMaxStridedLoads + 1 ||
          !std::ranges::all_of(
              accesses, [&](const Access& access) { return shape.include(access.layout); })) {
        return std::nullopt;
      }
      ++reading.views;
      reading.elements += reader.kernel.numel;
      reading.repeats |= !load.access->layout.is_injective();
      views.push_back(*std::move(view));
    }
    Fuser fuser;
    for (const Node& view : views) {
      fuser.add(view, /*needed_stores=*/0);
    }
    fuser.add(reader);
    Node node = fuser.finish();
    return node.footprints().size() <= target().limits().streams ? std::optional(std::move(node))
                                                                 : std::nullopt;
  }

  std::vector<Node>& nodes_;
  std::vector<Users> users_;
};

}  // namespace

bool recompute_temporaries(std::vector<Node>& nodes, size_t slots) {
  Recomputation recomputation(nodes, slots);
  bool any = false;
  for (size_t position = 0; position + 1 < nodes.size(); ++position) {
    any |= recomputation.take_into_readers(position);
  }
  return any;
}

}  // namespace ext::engine
