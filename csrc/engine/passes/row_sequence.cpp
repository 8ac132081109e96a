#include "engine/passes/row_sequence.h"

#include <algorithm>
#include <numeric>

#include "engine/passes/distinct_ops.h"

namespace ext::engine {
namespace {

// The bytes that an access touches for the first row, and how far on those of the next lie.
struct RowFootprint {
  int64_t begin;
  int64_t end;
  int64_t step;

  static std::optional<RowFootprint> of(const Footprint& whole, int64_t rows) {
    if (rows == 1) {
      return RowFootprint{whole.begin, whole.end, static_cast<int64_t>(whole.buffer->bytes())};
    }
    const Dim outermost = whole.access->layout.dims().back();
    if (outermost.size % rows != 0 || outermost.stride <= 0) {
      return std::nullopt;
    }
    const int64_t step = outermost.size / rows * outermost.stride * size_of(whole.access->dtype);
    return RowFootprint{whole.begin, whole.end - (rows - 1) * step, step};
  }
};

// The first and the last node that use a buffer.
struct Lifetime {
  const Node* first = nullptr;
  const Node* last = nullptr;
};

bool reduces_rows(const Node& node) {
  return node.reduction() != nullptr && node.reduction()->slabs.inner == 1 &&
         std::ranges::count(node.kept.dims(), 0, &Dim::stride) <= 1;
}

bool is_fit_for(const Node& node, int64_t rows) {
  const Reduction* reduction = node.reduction();
  const Limits& limits = target().limits();
  return node.kernel.numel / rows <=
             (rows < limits.enough_rows ? limits.long_row : limits.longest_row) &&
         (reduction == nullptr || reduction->slabs.length <= limits.long_row ||
          reduction->slabs.outer >= limits.rows_to_keep_order);
}

// Or searched. Only loads and stores follow a local as it moves.
bool is_gathered_from(const Buffer& buffer, std::span<const Node> nodes) {
  return std::ranges::any_of(nodes, [&](const Node& node) {
    const auto gathers = [&](const Program& program) {
      return std::ranges::any_of(program.code, [&](const Instruction& instruction) {
        return reads_memory(instruction.op) && instruction.op != Op::Load &&
               node.buffers[program.accesses[instruction.slot].buffer].get() == &buffer;
      });
    };
    return gathers(node.kernel.body) ||
           (node.reduction() != nullptr && gathers(node.reduction()->finish));
  });
}

// The launch without its nodes, if they can be a row sequence.
std::optional<Launch> as_sequence(std::span<const Node> nodes,
                                  std::span<const Lifetime> lifetimes) {
  Launch launch{.rows = 0};
  c10::SmallVector<Footprint, 16> footprints;
  size_t instructions = 0;
  DistinctOps ops;
  for (const Node& node : nodes) {
    if (!reduces_rows(node) && (!node.is_map() || node.is_transfer)) {
      return std::nullopt;
    }
    launch.rows =
        std::gcd(launch.rows, node.is_map() ? node.kernel.numel : node.reduction()->slabs.outer);
    footprints.append(node.footprints());
    instructions += node.kernel.body.code.size();
    ops.include(DistinctOps(node));
  }
  // To a compiler, each step's own loops are like a long operation.
  constexpr int kCostOfAReduction = 230;
  constexpr int kCostOfAnArray = 20;
  const int64_t reductions = std::ranges::count_if(nodes, reduces_rows);
  if (instructions > target().limits().instructions ||
      !ops.fit_one_launch(reductions * kCostOfAReduction + footprints.size() * kCostOfAnArray) ||
      footprints.size() > 2 * target().limits().streams ||
      reductions > target().limits().reductions ||
      !std::ranges::all_of(nodes,
                           [&](const Node& node) { return is_fit_for(node, launch.rows); })) {
    return std::nullopt;
  }
  for (const Footprint& store : footprints) {
    if (!store.is_store) {
      continue;
    }
    std::optional<RowFootprint> all = RowFootprint::of(store, launch.rows);

    for (const Footprint& use : footprints) {
      if (use.buffer == store.buffer) {
        const auto own = RowFootprint::of(use, launch.rows);
        if (!all || !own || own->step != all->step) {
          return std::nullopt;
        }
        all = {std::min(all->begin, own->begin), std::max(all->end, own->end), own->step};
      }
    }
    if (!all || all->end - all->begin > all->step) {
      return std::nullopt;
    }
    const auto [slot, is_temporary, is_fresh] = store.buffer->planning;
    if (is_temporary && is_fresh && !is_gathered_from(*store.buffer, nodes) &&
        all->end <= all->step && lifetimes[slot].first >= &nodes.front() &&
        lifetimes[slot].last <= &nodes.back() &&
        std::ranges::count(launch.locals, slot, &Launch::Local::slot) == 0) {
      launch.locals.push_back({slot, all->step});
    }
  }
  return launch;
}

bool shares_an_array(const Node& node, std::span<const Node> earlier) {
  return std::ranges::any_of(earlier, [&](const Node& other) {
    return std::ranges::find_first_of(node.buffers, other.buffers) != node.buffers.end();
  });
}

}  // namespace

std::vector<Launch> divide_into_launches(std::vector<Node> nodes, size_t slots) {
  std::vector<Lifetime> lifetimes(slots);
  for (const Node& node : nodes) {
    for (const BufferRef& buffer : node.buffers) {
      Lifetime& lifetime = lifetimes[buffer->planning.slot];
      lifetime = {lifetime.first != nullptr ? lifetime.first : &node, &node};
    }
  }
  std::vector<Launch> launches;
  for (std::span<Node> rest(nodes); !rest.empty();) {
    Launch& launch = launches.emplace_back();
    size_t count = 1;
    for (; reduces_rows(rest[0]) && count < std::min(rest.size(), target().limits().steps) &&
           shares_an_array(rest[count], rest.first(count));
         ++count) {
      std::optional<Launch> longer = as_sequence(rest.first(count + 1), lifetimes);
      if (!longer) {
        break;
      }
      launch = *std::move(longer);
    }
    for (Node& node : rest.first(count)) {
      launch.wide_indices |= needs_wide_indices(node.kernel);
      launch.nodes.push_back(std::move(node));
    }
    rest = rest.subspan(count);
  }
  return launches;
}

}  // namespace ext::engine
