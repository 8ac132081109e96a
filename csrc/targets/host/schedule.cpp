#include "targets/host/schedule.h"

#include <c10/util/Exception.h>

#include <algorithm>

#include "targets/host/strided.h"

namespace ext::host {
namespace {

// Smaller arrays are likely to be in a cache already.
constexpr int64_t kPrefetchAbove = 1 << 20;
// Keeps tiles from all falling on the same sets of the cache.
constexpr int kStagger = 320;

bool keeps_bits(const Instruction& instruction, const Program& program) {
  const DType from = program.code[instruction.operands[0]].dtype;
  return instruction.op == Op::BitCast ||
         (instruction.op == Op::Cast && !is_floating(from) && !is_floating(instruction.dtype) &&
          size_of(from) == size_of(instruction.dtype));
}

std::span<const ValueId> operands_of(const Instruction& instruction) {
  return std::span(instruction.operands).first(arity(instruction.op));
}

// With the accumulator as the first operand, and as the second.
std::optional<std::pair<ChainStep, ChainStep>> chain_steps_of(Op op) {
  using enum ChainStep;
  switch (op) {
    case Op::Add:
      return {{Add, Add}};
    case Op::Sub:
      return {{Sub, SubFrom}};
    case Op::Mul:
      return {{Mul, Mul}};
    case Op::Div:
      return {{Div, DivInto}};
    case Op::Neg:
      return {{Neg, Neg}};
    case Op::Abs:
      return {{Abs, Abs}};
    case Op::Sqrt:
      return {{Sqrt, Sqrt}};
    case Op::MulAdd:
      return {{MulAdd, MulAdd}};
    // Their order decides between two zeros. Load stands for no such step.
    case Op::Minimum:
      return {{Minimum, Load}};
    case Op::Maximum:
      return {{Maximum, Load}};
    default:
      return std::nullopt;
  }
}

// The links for one instruction of a chain.
struct Turn {
  c10::SmallVector<Link, 2> links;
  int uses_of_held = 0;  // that need no copy of it in memory
};

// The accumulator holds the value `held`; for a Float16, the float that rounds to it.
Turn turn_for(const Instruction& instruction, int held, DType first_operand) {
  const auto [op, dtype, slot, operands] = instruction;
  const auto [a, b, c] = operands;
  if (op == Op::Cast) {
    if (first_operand == DType::Float16) {
      return a == held ? Turn{{{ChainStep::Round}}, 1} : Turn{{{ChainStep::Widen, a}}};
    }
    return a == held ? Turn{{}, 1} : Turn{{{ChainStep::Load, a}}};
  }
  const auto [straight, reversed] = chain_steps_of(op).value_or(std::pair<ChainStep, ChainStep>());
  const int count = arity(op);
  if (a == held) {
    return op == Op::Mul && b == held ? Turn{{{ChainStep::Square}}, 2}
                                      : Turn{{{straight, count > 1 ? b : a, count > 2 ? c : a}}, 1};
  }
  if (count > 1 && b == held && reversed != ChainStep::Load) {
    return {{{reversed, a, count > 2 ? c : a}}, 1};
  }
  if (count > 2 && c == held) {
    return {{{ChainStep::AddProduct, a, b}}, 1};
  }
  Turn turn = turn_for(instruction, a, first_operand);
  return {{{ChainStep::Load, a}, turn.links[0]}, 0};
}

}  // namespace

Schedule::Schedule(const Program& program, const Bindings& bindings, int tile,
                   c10::ArrayRef<ValueId> results, int callers_cost, std::optional<int64_t> lead)
    : program_(program), fault_(bindings.fault) {
  steps_.reserve(program.code.size());
  for (const Instruction& instruction : program.code) {
    add_step(instruction, bindings);
  }
  for (const ValueId result : results) {
    ++steps_[steps_[result].source].uses;
  }
  choose_order();
  for (const ValueId result : results) {
    steps_[steps_[result].source].last_use = order_.size();
  }
  resolve_overlaps(lead.has_value());
  assign_scratch();
  share_out_prefetches(tile, callers_cost, lead.value_or(0));
}

void Schedule::add_step(const Instruction& instruction, const Bindings& bindings) {
  const auto [op, dtype, slot, operands] = instruction;
  const auto id = static_cast<ValueId>(steps_.size());
  Step& step = steps_.emplace_back(Step{instruction, id, size_of(dtype)});
  cost_ += cost_of(op);
  if (keeps_bits(instruction, program_)) {
    step.source = steps_[operands[0]].source;
    return;
  }
  step.sameness = op == Op::Constant || op >= Op::Cast ? kEverywhere : kNowhere;
  for (int i = 0; i < arity(op); ++i) {
    Step& operand = steps_[steps_[operands[i]].source];
    step.instruction.operands[i] = operand.source;
    if (operand.sameness != kEverywhere && operand.sameness != step.sameness) {
      step.sameness = step.sameness == kEverywhere ? operand.sameness : kNowhere;
    }
    ++operand.uses;
  }
  step.plan.operands.fill(step.instruction.operands[0]);
  std::copy_n(step.instruction.operands.begin(), arity(op), step.plan.operands.begin());

  const TileKernels& kernels = tile_kernels();
  if (op >= Op::Cast) {
    const DType from = program_.code[operands[arity(op) - 1]].dtype;
    step.loop = op == Op::Cast ? kernels.cast(from, dtype) : kernels.math(op, from);
    TORCH_INTERNAL_ASSERT(step.loop != nullptr, name_of(op), " is not defined for ", name_of(from));
    repeats_in_rows_ |= step.sameness > 0;
  } else if (reads_memory(op) || op == Op::Store || op == Op::Index) {
    step.access = &program_.accesses[slot];
    step.sameness = op == Op::Load || op == Op::Index ? sameness_of(step.access->layout) : kNowhere;
    step.base = op == Op::Index ? nullptr : bindings.address(*step.access);
    step.row_bytes = bindings.row_bytes(*step.access);
    step.loop = op == Op::Store ? kernels.cast(dtype, dtype) : nullptr;
  }
  step.needs_tile =
      op != Op::Store && op != Op::Raise && op != Op::Reduced && op != Op::ReducedIndex;
}

int64_t Schedule::sameness_of(const Layout& layout) {
  const auto& dims = layout.dims();
  if (dims.empty() || dims[0].stride == 0) {
    return dims.size() > 1 ? kAlongARow : kEverywhere;
  }
  return dims.size() > 1 && dims[1].stride == 0 ? dims[0].size : kNowhere;
}

// The code's order, but that a chain waits for the loads and lasting steps between its members.
void Schedule::choose_order() {
  c10::SmallVector<ValueId, 32> members;
  std::optional<DType> chain_type;
  const auto append = [&](ValueId id) {
    steps_[id].last_use = order_.size();
    for (const ValueId operand : operands_of(steps_[id].instruction)) {
      steps_[operand].last_use = order_.size();
    }
    order_.push_back(id);
  };
  const auto end_chain = [&] {
    if (members.size() > 1 && chain_type) {
      add_chain(members, *chain_type);
    }
    std::ranges::for_each(members, append);
    members.clear();
  };
  for (ValueId id = 0; id < steps_.size(); ++id) {
    const Step& step = steps_[id];
    const Op op = step.instruction.op;
    if (step.source != id || op == Op::Constant) {
      continue;
    }
    if (step.is_lasting() || arity(op) == 0) {
      append(id);
      continue;
    }
    const std::optional<DType> own_type = chain_type_of(id);
    if (own_type != chain_type) {
      end_chain();
    }
    chain_type = own_type;
    own_type ? members.push_back(id) : append(id);
  }
  end_chain();
}

std::optional<DType> Schedule::chain_type_of(ValueId id) const {
  const auto [op, dtype, slot, operands] = program_.code[id];
  if (op == Op::Cast && chain_loops().converts_halves) {
    const bool is_of_halves = dtype == DType::Float16 || first_operand_of(id) == DType::Float16;
    return is_of_halves ? std::optional(DType::Float32) : std::nullopt;
  }
  return chain_steps_of(op) && (dtype == DType::Float32 || dtype == DType::Float64)
             ? std::optional(dtype)
             : std::nullopt;
}

void Schedule::add_chain(c10::ArrayRef<ValueId> members, DType dtype) {
  Chain chain{dtype == DType::Float32 ? chain_loops().floats : chain_loops().doubles,
              static_cast<int>(links_.size()), 0, 0};
  // A member is saved unless all its uses are the next one's, from the accumulator.
  const auto save = [&](Step& held, int uses_in_accumulator) {
    held.needs_tile = held.uses > uses_in_accumulator;
    if (held.needs_tile) {
      links_.push_back(
          {held.instruction.dtype == DType::Float16 ? ChainStep::SaveHalf : ChainStep::Save,
           held.source});
    }
  };
  int held = kNone;
  for (const ValueId id : members) {
    Step& step = steps_[id];
    step.is_in_chain = true;
    chain.cost += cost_of(step.instruction.op);
    const Turn turn = turn_for(step.instruction, held, first_operand_of(id));
    if (held != kNone) {
      save(steps_[held], turn.uses_of_held);
    }
    links_.append(turn.links);
    held = id;
  }
  save(steps_[held], 0);
  chain.end_link = links_.size();
  steps_[held].chain = chains_.size();
  chains_.push_back(chain);
}

// A Load's value usually is the memory itself, which an in-place update overwrites.
void Schedule::resolve_overlaps(bool is_in_sequence) {
  const auto overlap = [](const Step& a, const Step& b) {
    const auto ends_before = [](const Step& first, const Step& second) {
      return first.base + (first.access->layout.reach().highest + 1) * first.element_size <=
             second.base + second.access->layout.reach().lowest * second.element_size;
    };
    return a.row_bytes > 0 || b.row_bytes > 0 ? a.access->buffer == b.access->buffer
                                              : !ends_before(a, b) && !ends_before(b, a);
  };
  c10::SmallVector<Step*, 16> loads;
  for (const ValueId id : order_) {
    if (Step& load = steps_[id]; load.instruction.op == Op::Load) {
      loads.push_back(&load);
      // Another thread may be writing what lies past a row that was written before.
      load.readable = is_in_sequence ? 0 : load.access->layout.reach().highest + 1;
    }
  }
  for (int position = std::ssize(order_) - 1;
       position >= 0 && steps_[order_[position]].instruction.op == Op::Store; --position) {
    const Step& store = steps_[order_[position]];
    Step& value = steps_[store.instruction.operands[0]];
    const int made_at = std::ranges::find(order_, value.source) - order_.begin();
    bool can_write_early = value.loop != nullptr && !value.is_lasting();
    for (Step* load : loads) {
      if (overlap(*load, store)) {
        can_write_early &= load->last_use <= made_at && load->element_size == store.element_size;
        load->must_copy |= load->last_use >= position;
        load->readable = 0;  // another thread may be writing the padding
      }
    }
    if (can_write_early) {
      value.direct_store = order_[position];
    }
  }
}

// Tiles are reused as soon as their value is spent, so that few of them are in the cache.
void Schedule::assign_scratch() {
  const int widest = std::ranges::max(steps_, {}, &Step::element_size).element_size;
  const auto take = [&](int bytes) {
    return std::exchange(scratch_bytes_, scratch_bytes_ + bytes);
  };
  for (Step& step : steps_) {
    if (step.instruction.op == Op::Constant) {
      step.scratch_offset = take(kBlock * step.element_size);
    }
  }
  c10::SmallVector<int, 8> spare;
  // A chain runs all its steps on a part of the tile, so it reuses none that it reads.
  c10::SmallVector<int, 8> spent;
  for (int position = 0; position < std::ssize(order_); ++position) {
    Step& step = steps_[order_[position]];
    if (step.needs_tile) {
      step.scratch_offset =
          step.is_lasting() || spare.empty()
              ? take(kTile * (step.is_lasting() ? step.element_size : widest) + kStagger)
              : spare.pop_back_val();
    }
    for (const ValueId id : operands_of(step.instruction)) {
      const Step& operand = steps_[id];
      if (operand.last_use == position && operand.needs_tile && !operand.is_lasting() &&
          std::ranges::count(spent, operand.scratch_offset) == 0) {
        spent.push_back(operand.scratch_offset);
      }
    }
    if (!step.is_in_chain || step.chain != kNone) {
      spare.append(std::exchange(spent, {}));
    }
  }
}

// Each loop takes a share in proportion to its time.
void Schedule::share_out_prefetches(int tile, int callers_cost, int64_t lead) {
  c10::SmallVector<TilePiece, 8> streams;
  for (const ValueId id : order_) {
    const Step& step = steps_[id];
    if (step.base == nullptr || step.access->span > 0 || step.row_bytes > 0) {
      continue;
    }
    const Layout& layout = step.access->layout;
    if (layout.is_contiguous() && layout.numel() * step.element_size > kPrefetchAbove) {
      const int64_t ahead = step.instruction.op == Op::Load ? lead : 0;
      streams.push_back({step.base + ahead * step.element_size, step.element_size});
    }
  }
  if (streams.empty()) {
    return;
  }
  const int blocks = blocks_in(tile);
  for (int block = 0; block < blocks; ++block) {
    for (const auto [address, element_size] : streams) {
      const int block_bytes = kBlock * element_size;
      for (int byte = block * block_bytes;
           byte < (block + 1) * block_bytes && byte % TilePiece::kBytes == 0;
           byte += TilePiece::kBytes) {
        tile_pieces_.push_back({address + byte, element_size});
      }
    }
  }

  c10::SmallVector<std::pair<Prefetch*, int>, 24> loops;
  int total_cost = 0;
  for (const ValueId id : order_) {
    Step& step = steps_[id];
    const Op op = step.instruction.op;
    const bool is_done_by_producer =
        op == Op::Store && steps_[step.instruction.operands[0]].direct_store == id;
    if (step.chain != kNone) {
      loops.emplace_back(&step.plan.share, total_cost += chains_[step.chain].cost);
    } else if (step.loop != nullptr && !step.is_lasting() && !step.is_in_chain &&
               !is_done_by_producer) {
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

}  // namespace ext::host
