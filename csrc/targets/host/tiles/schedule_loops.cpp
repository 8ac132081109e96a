// Describes a schedule's generated loops, and fetches their code.
#include <algorithm>
#include <bit>

#include "targets/host/jit/code_cache.h"
#include "targets/host/tiles/schedule.h"

namespace ext::host {
namespace {

using Kind = GeneratedLoop::Link::Kind;

// Two registers for each value let latencies overlap, unless there are too many values.
constexpr size_t kLongLoop = 48;

bool touches_an_access(Op op) {
  return op == Op::Load || op == Op::Index || op == Op::Gather || op == Op::Store;
}

// A short row is one turn, if it is one of many.
int choose_width(const LoopSpec& spec, const Sizes& sizes) {
  const int64_t row_length = sizes[0];
  const bool is_one_of_many = sizes[1] != INT64_MAX;
  int lanes = 0;
  int widest = 1;
  bool has_floats = false;
  bool goes_lane_by_lane = false;
  for (const auto& [op, dtype, slot, operands] : spec.code) {
    widest = std::max(widest, size_of(dtype));
    has_floats |= dtype == DType::Float32;
    if (touches_an_access(op)) {
      const Pattern pattern = spec.ports[slot].pattern;
      lanes = std::max(lanes, pattern == Pattern::Folded ? fold_lanes(size_of(dtype)) : 0);
      goes_lane_by_lane |= op != Op::Index && (pattern == Pattern::Strided ||
                                               (op == Op::Gather && pattern == Pattern::Uniform));
    }
  }
  if (lanes > 0) {
    return lanes;
  }
  const int in_a_register = register_bytes() / (has_floats ? 4 : std::min(widest, 8));
  const int width = goes_lane_by_lane              ? std::min(in_a_register, 8)
                    : spec.code.size() > kLongLoop ? in_a_register
                                                   : 2 * in_a_register;
  if (row_length < 2 * width && row_length < kBlock && !goes_lane_by_lane && is_one_of_many) {
    return static_cast<int>(row_length);
  }
  return static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>({width, kBlock, row_length})));
}

}  // namespace

class Schedule::LoopMaker {
 public:
  LoopMaker(const Schedule& schedule, std::span<const Step> members)
      : schedule_(schedule), members_(members), numbers_(schedule.steps_.size(), kNone) {}

  GeneratedLoop make(c10::ArrayRef<Fold> folds, int64_t fold_length) && {
    find_shape(folds.empty() ? 1 : fold_length);
    for (const Step& step : members_) {
      Instruction instruction = step.instruction;
      std::ranges::transform(operands_of(schedule_.program_.code[step.source]),
                             instruction.operands.begin(),
                             [&](ValueId id) { return number_of(id); });
      if (touches_an_access(instruction.op)) {
        instruction.slot = link_access(step);
      }
      if (instruction.op == Op::Store || instruction.op == Op::Raise) {
        effects_.push_back(instruction);
        continue;
      }
      numbers_[step.source] = append(instruction);
      if (step.needs_tile) {
        add_store(step.source, link_tile(step, Pattern::Dense));
      }
    }
    for (size_t i = 0; i < folds.size(); ++i) {
      const Step& step = schedule_.steps_[folds[i].value];
      add_store(folds[i].value, link({Kind::Totals, static_cast<int>(i), step.element_size},
                                     {Pattern::Folded, folds[i].reducer}, {0, step.element_size}));
    }
    spec_.code.insert(spec_.code.end(), effects_.begin(), effects_.end());
    loop_.folds = !folds.empty();
    spec_.has_one_turn =
        loop_.folds && fold_length < fold_lanes(schedule_.steps_[folds[0].value].element_size);
    spec_.width =
        spec_.has_one_turn ? static_cast<int>(fold_length) : choose_width(spec_, loop_.sizes);
    if (std::ranges::count(spec_.ports, Pattern::Streamed, &PortSpec::pattern) > 0) {
      loop_.alignment = spec_.width;
    }
    loop_.code = code_of(spec_);
    return std::move(loop_);
  }

 private:
  void find_shape(int64_t run_length) {
    CommonShape shape;
    for (const Step& step : members_) {
      if (step.access != nullptr) {
        shape.include(step.access->layout);
      }
    }
    if (run_length > 1) {
      shape.include(Layout::of({{run_length, 0}, {schedule_.positions_ / run_length, 1}}));
    }
    loop_.sizes = shape_ = shape.sizes();
    loop_.sizes.resize(std::max<size_t>(2, shape_.size()), INT64_MAX);
  }

  ValueId append(const Instruction& instruction) {
    spec_.code.push_back(instruction);
    return spec_.code.size() - 1;
  }

  // What another step made is loaded from its tile.
  ValueId number_of(ValueId id) {
    if (numbers_[id] == kNone) {
      const Step& step = schedule_.steps_[schedule_.steps_[id].source];
      const Pattern pattern = step.sameness == kEverywhere ? Pattern::Uniform
                              : step.sameness == kAlongARow || step.instruction.op == Op::Gather
                                  ? Pattern::Either
                                  : Pattern::Dense;
      numbers_[id] =
          append({Op::Load, schedule_.program_.code[id].dtype, link_tile(step, pattern)});
    }
    return numbers_[id];
  }

  void add_store(ValueId id, uint16_t port) {
    effects_.push_back({Op::Store, schedule_.steps_[id].instruction.dtype, port, {number_of(id)}});
  }

  uint16_t link(GeneratedLoop::Link link, PortSpec spec, Port port, Sizes strides = {}) {
    strides.resize(loop_.sizes.size());
    loop_.strides.insert(loop_.strides.end(), strides.begin(), strides.end());
    loop_.links.push_back(link);
    loop_.ports.push_back(port);
    spec_.ports.push_back(spec);
    return spec_.ports.size() - 1;
  }

  uint16_t link_tile(const Step& step, Pattern pattern) {
    return link({Kind::Tile, step.source, step.element_size}, {pattern}, {});
  }

  uint16_t link_access(const Step& step) {
    const auto& [op, dtype, slot, operands] = step.instruction;
    const int unit = op == Op::Index ? 1 : step.element_size;
    Sizes strides = step.access->layout.strides_in(shape_);
    strides.resize(loop_.sizes.size());
    Pattern pattern = Pattern::Strided;
    if (strides[0] == 0 && op != Op::Store) {
      pattern = Pattern::Uniform;
    } else if ((strides[0] == 1 || shape_.empty()) && op != Op::Index) {
      pattern = step.dense_pattern;
    }
    for (int64_t& stride : strides) {
      stride *= unit;
    }
    return link({op == Op::Index ? Kind::Offsets : Kind::Memory, slot, unit}, {pattern},
                {0, 0, strides[0], step.access->span}, strides);
  }

  const Schedule& schedule_;
  const std::span<const Step> members_;
  std::vector<int> numbers_;  // in the loop's code, by value
  std::vector<Instruction> effects_;
  Sizes shape_;
  LoopSpec spec_;
  GeneratedLoop loop_;
};

void Schedule::make_loops(c10::ArrayRef<Fold> folds, int64_t fold_length) {
  const size_t count = std::ranges::count(steps_, true, &Step::ends_loop);
  loops_.reserve(count);
  const Step* first = nullptr;
  for (Step& step : steps_) {
    first = first == nullptr && step.is_in_loop ? &step : first;
    if (step.ends_loop) {
      const bool is_last = loops_.size() + 1 == count;
      step.generated =
          &loops_.emplace_back(LoopMaker(*this, {std::exchange(first, nullptr), &step + 1})
                                   .make(is_last ? folds : c10::ArrayRef<Fold>(), fold_length));
    }
  }
}

}  // namespace ext::host
