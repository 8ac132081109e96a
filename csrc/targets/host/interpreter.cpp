#include "targets/host/interpreter.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "targets/host/search.h"

namespace ext::host {
namespace {

constexpr int kCacheLine = 64;

// Smaller arrays are likely to be in a cache already.
constexpr int64_t kPrefetchAbove = 1 << 20;

int blocks_in(int count) { return (count + kBlock - 1) / kBlock; }

int cost_of(Op op) {
  switch (op) {
#define EXT_COST(Name, operands, types, result, cost) \
  case Op::Name:                                      \
    return cost;
    EXT_MATH_OPS(EXT_COST)
#undef EXT_COST
    case Op::Gather:
      return 4;
    case Op::SearchLeft:
    case Op::SearchRight:
      return 50;
    default:
      return op == Op::Constant ? 0 : 1;
  }
}

bool has_result(Op op) { return op != Op::Store && op != Op::Raise; }

bool keeps_bits(const Instruction& instruction, const Program& program) {
  const DType from = program.code[instruction.operands[0]].dtype;
  return instruction.op == Op::BitCast ||
         (instruction.op == Op::Cast && !is_floating(from) && !is_floating(instruction.dtype) &&
          size_of(from) == size_of(instruction.dtype));
}

}  // namespace

Schedule::Schedule(const Program& program, const Bindings& bindings, int tile,
                   std::initializer_list<ValueId> results, int callers_cost)
    : program_(program), fault_(bindings.fault) {
  const TileKernels& kernels = tile_kernels();
  const auto source_of = [&](ValueId id) {
    return steps_[id].is_alias ? steps_[id].instruction.operands[0] : id;
  };
  for (const Instruction& instruction : program.code) {
    const int position = steps_.size();
    const int operands = arity(instruction.op);
    Step step{instruction, size_of(instruction.dtype), position};
    for (int i = 0; i < operands; ++i) {
      step.instruction.operands[i] = source_of(instruction.operands[i]);
      steps_[step.instruction.operands[i]].last_use = position;
    }
    step.plan.operands.fill(step.instruction.operands[0]);
    std::copy_n(step.instruction.operands.begin(), operands, step.plan.operands.begin());
    if (reads_memory(instruction.op) || instruction.op == Op::Store) {
      step.access = &program.accesses[instruction.slot];
      step.base = bindings.address(*step.access);
      step.loop = instruction.op == Op::Store ? kernels.cast(instruction.dtype, instruction.dtype)
                                              : nullptr;
    } else if (instruction.op == Op::Index) {
      step.access = &program.accesses[instruction.slot];
    } else if (keeps_bits(instruction, program)) {
      step.is_alias = true;
    } else if (instruction.op >= Op::Cast) {
      const DType from = program.code[instruction.operands[operands - 1]].dtype;
      step.loop = instruction.op == Op::Cast ? kernels.cast(from, instruction.dtype)

                                             : kernels.math(instruction.op, from);
      TORCH_INTERNAL_ASSERT(step.loop != nullptr, name_of(instruction.op), " is not defined for ",
                            name_of(from));
    }
    cost_ += cost_of(instruction.op);
    steps_.push_back(step);
  }
  for (const ValueId result : results) {
    steps_[source_of(result)].last_use = steps_.size();
  }
  resolve_aliases();
  assign_scratch();
  share_out_prefetches(tile, callers_cost);
}

// A Load's value usually is the memory itself, which an in-place update overwrites.
void Schedule::resolve_aliases() {
  const auto overlap = [](const Step& a, const Step& b) {
    const auto ends_before = [](const Step& first, const Step& second) {
      return first.base + (first.access->layout.reach().highest + 1) * first.element_size <=
             second.base + second.access->layout.reach().lowest * second.element_size;
    };
    return !ends_before(a, b) && !ends_before(b, a);
  };
  for (Step& load : steps_) {
    if (load.instruction.op == Op::Load) {
      load.readable = load.access->layout.reach().highest + 1;
    }
  }
  for (int position = std::ssize(steps_) - 1;
       position >= 0 && steps_[position].instruction.op == Op::Store; --position) {
    const Step& store = steps_[position];
    const ValueId value = store.instruction.operands[0];
    bool can_write_early = steps_[value].loop != nullptr;
    for (Step& load : steps_) {
      if (load.instruction.op == Op::Load && overlap(load, store)) {
        can_write_early &= load.last_use <= value && load.element_size == store.element_size;
        load.must_copy |= load.last_use >= position;
        load.readable = 0;  // another thread may be writing the padding
      }
    }
    if (can_write_early) {
      steps_[value].direct_store = position;
    }
  }
}

// Tiles are reused as soon as their value is spent, so that few of them are in the cache.
void Schedule::assign_scratch() {
  c10::SmallVector<int, 8> spare;
  for (int position = 0; position < std::ssize(steps_); ++position) {
    Step& step = steps_[position];
    step.uniform_offset =
        std::exchange(scratch_bytes_, scratch_bytes_ + kBlock * step.element_size);
    if (has_result(step.instruction.op) && step.instruction.op != Op::Constant && !step.is_alias) {
      step.scratch_offset =
          spare.empty() ? std::exchange(scratch_bytes_, scratch_bytes_ + kTile * kLargestElement)
                        : spare.pop_back_val();
    }
    for (int i = 0; i < arity(step.instruction.op); ++i) {
      const Step& operand = steps_[step.instruction.operands[i]];
      if (operand.last_use == position && operand.instruction.op != Op::Constant &&
          std::ranges::count(spare, operand.scratch_offset) == 0) {
        spare.push_back(operand.scratch_offset);
      }
    }
  }
}

// Each loop takes a share in proportion to its time.
void Schedule::share_out_prefetches(int tile, int callers_cost) {
  c10::SmallVector<const Step*, 8> streams;
  for (const Step& step : steps_) {
    if (step.base != nullptr && step.access->span == 0 && step.access->layout.is_contiguous() &&
        step.access->layout.numel() * step.element_size > kPrefetchAbove) {
      streams.push_back(&step);
    }
  }
  if (streams.empty()) {
    return;
  }
  const int blocks = blocks_in(tile);
  for (int block = 0; block < blocks; ++block) {
    for (const Step* stream : streams) {
      const int block_bytes = kBlock * stream->element_size;
      for (int byte = block * block_bytes;
           byte < (block + 1) * block_bytes && byte % TilePiece::kBytes == 0;
           byte += TilePiece::kBytes) {
        tile_pieces_.push_back({stream->base + byte, stream->element_size});
      }
    }
  }

  c10::SmallVector<std::pair<Prefetch*, int>, 24> loops;
  c10::SmallVector<bool, 24> is_constant;
  int total_cost = 0;
  for (Step& step : steps_) {
    const auto [op, dtype, slot, operands] = step.instruction;
    is_constant.push_back(
        op == Op::Constant ||
        (op >= Op::Cast && std::all_of(operands.begin(), operands.begin() + arity(op),
                                       [&](ValueId id) { return is_constant[id]; })));
    const bool is_done_by_producer =
        op == Op::Store && steps_[operands[0]].direct_store != kNone && !is_constant[operands[0]];
    if (step.loop != nullptr && !is_constant.back() && !is_done_by_producer) {
      loops.emplace_back(&step.plan.share, total_cost += cost_of(op));
    }
  }
  if (callers_cost > 0) {
    loops.emplace_back(&callers_share_, total_cost += callers_cost);
  }
  const TilePiece* piece = tile_pieces_.data();
  for (const auto& [share, cost_so_far] : loops) {
    const TilePiece* end = tile_pieces_.data() + tile_pieces_.size() * cost_so_far / total_cost;
    *share = {piece, end, static_cast<int>((end - piece + blocks - 1) / blocks)};
    piece = end;
  }
}

// A schedule's scratch, and one more tile in which to spell out a uniform value.
struct Interpreter::Scratch {
  struct alignas(kCacheLine) Line {
    std::byte bytes[kCacheLine];
  };
  std::vector<Line> lines;

  static std::vector<std::unique_ptr<Scratch>>& idle() {
    thread_local std::vector<std::unique_ptr<Scratch>> scratches;
    return scratches;
  }
};

Interpreter::Interpreter(const Schedule& schedule)
    : schedule_(schedule), values_(schedule.steps_.size()), freshness_(values_.size()) {
  auto& idle = Scratch::idle();
  if (idle.empty()) {
    lease_ = std::make_unique<Scratch>();
  } else {
    lease_ = std::move(idle.back());
    idle.pop_back();
  }
  const size_t lines = (schedule.scratch_bytes_ + kTile * kLargestElement) / kCacheLine;
  lease_->lines.resize(std::max(lines, lease_->lines.size()));
  scratch_ = reinterpret_cast<std::byte*>(lease_->lines.data());

  for (size_t position = 0; position < values_.size(); ++position) {
    const Step& step = schedule.steps_[position];
    if (step.instruction.op == Op::Constant) {
      const uint64_t& bits = schedule.program_.constants[step.instruction.slot];
      fill(scratch_ + step.uniform_offset, reinterpret_cast<const std::byte*>(&bits),
           step.element_size, kBlock);
      values_[position] = {scratch_ + step.uniform_offset, true};
    }
  }
}

Interpreter::~Interpreter() { Scratch::idle().push_back(std::move(lease_)); }

void Interpreter::run(Range range, int64_t next, Partials reduced) {
  next_ = next;
  ++tiles_;
  Operand* value = values_.data();

  for (const Step& step : schedule_.steps_) {
    switch (step.instruction.op) {
      case Op::Constant:
        break;
      case Op::Load:
        *value = load(step, step.base, range);
        break;
      case Op::Gather:
        *value = load_displaced(step, range);
        break;
      case Op::SearchLeft:
      case Op::SearchRight:
        *value = {scratch_ + step.scratch_offset, false};
        search(reinterpret_cast<int64_t*>(scratch_ + step.scratch_offset), step.base, *step.access,
               range, elements_of(step.instruction.operands[0], range.count),
               step.instruction.op == Op::SearchRight);
        break;
      case Op::Index:
        *value = {scratch_ + step.scratch_offset, false};
        index(step, range);
        break;
      case Op::Reduced:
        *value = {reduced.values, false};
        break;
      case Op::ReducedIndex:
        *value = {reinterpret_cast<const std::byte*>(reduced.indices), false};
        break;
      case Op::Store:
        store(step, range);
        break;
      case Op::Raise:
        raise(step, range.count);
        break;
      default:
        if (step.is_alias) {
          *value = values_[step.instruction.operands[0]];
        } else {
          compute(step, range, *value);
        }
    }
    ++value;
  }
}

const std::byte* Interpreter::elements_of(ValueId value, int count) {
  if (!values_[value].is_uniform) {
    return values_[value].data;
  }
  std::byte* tile = scratch_ + schedule_.scratch_bytes_;
  fill(tile, values_[value].data, schedule_.steps_[value].element_size, count);
  return tile;
}

Operand Interpreter::load(const Step& step, const std::byte* base, Range range) {
  std::byte* tile = scratch_ + step.scratch_offset;
  if (const auto run = as_run(step.access->layout, range)) {
    const std::byte* first = base + run->offset * step.element_size;
    if (run->stride == 0) {
      return load_uniform(step, first);
    }
    const int padded = blocks_in(range.count) * kBlock;
    if (run->stride == 1 && !step.must_copy &&
        (padded == range.count || run->offset + padded <= step.readable)) {
      return {first, false};
    }
  }
  gather(tile, base, step.element_size, step.access->layout, range);
  return {tile, false};
}

// No kernel writes an element that it reads for several positions.
Operand Interpreter::load_uniform(const Step& step, const std::byte* element) {
  std::byte* block = scratch_ + step.uniform_offset;
  Freshness& freshness = freshness_of(step);
  if (freshness.source != element || !values_[&step - schedule_.steps_.data()].is_uniform) {
    fill(block, element, step.element_size, kBlock);
    freshness = {tiles_, element};
  }
  return {block, true};
}

Operand Interpreter::load_displaced(const Step& step, Range range) {
  std::byte* tile = scratch_ + step.scratch_offset;
  const auto [data, is_uniform] = values_[step.instruction.operands[0]];
  const auto* displacements = reinterpret_cast<const int64_t*>(data);
  if (!is_uniform) {
    gather_displaced(tile, step.base, step.element_size, *step.access, range, displacements);
  } else if (is_within(*displacements, step.access->span)) {
    return load(step, step.base + *displacements * step.element_size, range);
  } else {
    static constexpr std::byte kZero[kLargestElement] = {};
    return load_uniform(step, kZero);
  }
  return {tile, false};
}

EXT_INLINE void Interpreter::compute(const Step& step, Range range, Operand& result) {
  const Operand* values = values_.data();
  const auto& [first, second, third] = step.plan.operands;
  const bool is_uniform =
      values[first].is_uniform & values[second].is_uniform & values[third].is_uniform;
  if (is_uniform) {
    const int64_t newest =
        std::max({freshness_[first].tile, freshness_[second].tile, freshness_[third].tile});
    if (newest == tiles_ || !result.is_uniform) {
      result = {scratch_ + step.uniform_offset, true};
      step.loop(scratch_ + step.uniform_offset, values, step.plan, 1, next_);
      freshness_of(step).tile = tiles_;
    }
    return;
  }
  std::byte* out = scratch_ + step.scratch_offset;
  if (step.direct_store != Schedule::kNone && range.count % kBlock == 0) {
    const Step& store = schedule_.steps_[step.direct_store];
    if (const auto run = as_run(store.access->layout, range); run && run->stride == 1) {
      out = store.base + run->offset * store.element_size;
    }
  }
  result = {out, false};
  step.loop(out, values, step.plan, blocks_in(range.count), next_);
}

void Interpreter::store(const Step& step, Range range) {
  const ValueId value = step.instruction.operands[0];
  if (const auto run = as_run(step.access->layout, range); run && run->stride == 1) {
    std::byte* first = step.base + run->offset * step.element_size;
    if (values_[value].data == first) {
      return;
    }
    if (range.count % kBlock == 0) {
      step.loop(first, values_.data(), step.plan, range.count / kBlock, next_);
      return;
    }
  }
  scatter(step.base, elements_of(value, range.count), step.element_size, step.access->layout,
          range);
}

void Interpreter::index(const Step& step, Range range) {
  auto* tile = reinterpret_cast<int64_t*>(scratch_ + step.scratch_offset);
  if (const auto run = as_run(step.access->layout, range)) {
    tile_kernels().count(tile, step.access->offset + run->offset, run->stride,
                         blocks_in(range.count));
  } else {
    gather_offsets(tile, step.access->offset, step.access->layout, range);
  }
}

void Interpreter::raise(const Step& step, int count) {
  const Operand conditions = values_[step.instruction.operands[0]];
  if (std::memchr(conditions.data, 1, conditions.is_uniform ? 1 : count) != nullptr) {
    std::atomic_ref(*schedule_.fault_) = schedule_.program_.constants[step.instruction.slot];
  }
}

}  // namespace ext::host
