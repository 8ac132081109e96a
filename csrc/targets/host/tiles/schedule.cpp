#include "targets/host/tiles/schedule.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "targets/host/tiles/strided.h"
#include "targets/support/words_hash.h"

namespace ext::host {
namespace {

// Smaller arrays are likely to be in a cache already.
constexpr int64_t kPrefetchAbove = 1 << 20;
// In elements: what was read so much earlier is still in a cache.
constexpr int64_t kNear = 1 << 16;
constexpr size_t kMaxCachedSchedules = 1024;
// Keeps tiles from all falling on the same sets of the cache.
constexpr int kStagger = 320;

bool keeps_bits(const Instruction& instruction, const Program& program) {
  const DType from = program.code[instruction.operands[0]].dtype;
  return instruction.op == Op::BitCast ||
         (instruction.op == Op::Cast && !is_floating(from) && !is_floating(instruction.dtype) &&
          size_of(from) == size_of(instruction.dtype));
}

bool is_streamed(const Access& access) {
  const auto& dims = access.layout.dims();
  return access.layout.numel() * size_of(access.dtype) > kPrefetchAbove && dims[0].stride == 1 &&
         dims[0].size >= kTile / 2 && std::ranges::count(dims, 0, &Dim::stride) == 0;
}

// Equal for two launches only if their schedules are.
void describe(std::vector<int64_t>& key, const Program& program, const Bindings& bindings,
              const Usage& usage) {
  const auto add = [&](auto... words) { (key.push_back(static_cast<int64_t>(words)), ...); };
  key.assign(ceil_div(program.code.size_in_bytes(), sizeof(int64_t)), 0);
  std::memcpy(key.data(), program.code.data(), program.code.size_in_bytes());
  for (const Access& access : program.accesses) {
    // A result can take an input's memory.
    const auto first_at_address =
        access.buffer == Access::kNoBuffer
            ? 0
            : std::ranges::find(bindings.memory, bindings.memory[access.buffer]) -
                  bindings.memory.begin();
    add(access.buffer << 16 | first_at_address << 8 | static_cast<int>(access.dtype), access.offset,
        access.span, bindings.row_bytes(access));
    for (const auto [size, stride] : access.layout.dims()) {
      add(size, stride);
    }
    add(access.layout.dims().size());
  }
  std::ranges::for_each(usage.results, add);
  add(usage.tile, usage.callers_cost, usage.lead.value_or(-1),
      program.code.size() << 32 | program.accesses.size() << 16 | usage.results.size());
}

std::span<const ValueId> operands_of(const Instruction& instruction) {
  return std::span(instruction.operands).first(arity(instruction.op));
}

}  // namespace

Schedule::Schedule(const Program& program, const Bindings& bindings, const Usage& usage)
    : program_(program) {
  const auto [tile, results, callers_cost, lead] = usage;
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
  resolve_overlaps(bindings, lead.has_value());
  assign_scratch();
  choose_streams(lead.value_or(0));
  share_out_prefetches(tile, callers_cost);
  for (const ValueId id : order_) {
    const Step& step = steps_[id];
    const bool stays_put = step.is_in_chain && step.chain == nullptr && step.direct_store == kNone;
    (step.sameness == kEverywhere || stays_put ? once_ : each_tile_).push_back(&step);
  }
}

void Schedule::add_step(const Instruction& instruction, const Bindings& bindings) {
  const auto [op, dtype, slot, operands] = instruction;
  const auto id = static_cast<ValueId>(steps_.size());
  Step& step = steps_.emplace_back(Step{instruction, id, size_of(dtype)});
  cost_ += step.cost = cost_of(op);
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
    step.is_local = bindings.row_bytes(*step.access) > 0;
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
  for (const Step& step : steps_) {
    const auto id = static_cast<ValueId>(&step - steps_.data());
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
  if (op == Op::Cast) {
    const bool is_of_halves = dtype == DType::Float16 || first_operand_of(id) == DType::Float16;
    return is_of_halves ? std::optional(DType::Float32) : std::nullopt;
  }
  return can_be_in_chain(op) && (dtype == DType::Float32 || dtype == DType::Float64)
             ? std::optional(dtype)
             : std::nullopt;
}

void Schedule::add_chain(c10::ArrayRef<ValueId> members, DType dtype) {
  using Kind = ChainInput::Kind;
  const auto input_of = [&](ValueId id) -> ChainInput {
    const Step& step = steps_[id];
    return {std::ranges::binary_search(members, id)                            ? Kind::Member
            : step.sameness == kEverywhere                                     ? Kind::Uniform
            : step.sameness == kAlongARow || step.instruction.op == Op::Gather ? Kind::Either
                                                                               : Kind::Tile,
            id};
  };
  c10::SmallVector<ChainStep, 32> chain_steps;
  int cost = 0;
  for (const ValueId id : members) {
    const Instruction& instruction = steps_[id].instruction;
    cost += cost_of(instruction.op);
    ChainStep step{
        instruction.op, instruction.dtype, id, {}, static_cast<uint16_t>(steps_[id].uses)};
    std::ranges::transform(operands_of(instruction), step.inputs.begin(), input_of);
    for (const ChainInput input : step.inputs) {
      if (input.kind == Kind::Member) {
        --chain_steps[std::ranges::lower_bound(members, input.value) - members.begin()].other_uses;
      }
    }
    chain_steps.push_back(step);
  }
  std::shared_ptr<const Chain> chain = Chain::of(chain_steps, dtype);
  if (!chain) {
    return;
  }
  for (const ChainStep& step : chain_steps) {
    steps_[step.value].is_in_chain = true;
    steps_[step.value].needs_tile = step.other_uses > 0;
  }
  steps_[members.back()].chain = chain.get();
  steps_[members.back()].cost = cost;
  chains_.push_back(std::move(chain));
}

// A Load's value usually is the memory itself, which an in-place update overwrites.
void Schedule::resolve_overlaps(const Bindings& bindings, bool is_in_sequence) {
  // The engine lets no kernel's arrays overlap unless they lie in the same block.
  const auto overlap = [&](const Step& a, const Step& b) {
    const auto ends_before = [](const Step& first, const Step& second) {
      return (first.access->offset + first.access->layout.reach().highest + 1) *
                 first.element_size <=
             (second.access->offset + second.access->layout.reach().lowest) * second.element_size;
    };
    return bindings.memory[a.access->buffer] == bindings.memory[b.access->buffer] &&
           !ends_before(a, b) && !ends_before(b, a);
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
  if (steps_.empty()) {
    return;  // the finish of a reduction whose result died after it was fused
  }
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
    if (!step.is_in_chain || step.chain != nullptr) {
      spare.append(std::exchange(spent, {}));
    }
  }
}

// Of several views of one array, as in a stencil or an update in place, the foremost is enough.
void Schedule::choose_streams(int64_t lead) {
  for (const ValueId id : order_) {
    const Step& step = steps_[id];
    const Op op = step.instruction.op;
    if ((op != Op::Load && op != Op::Store) || step.is_local || !is_streamed(*step.access)) {
      continue;
    }
    auto* twin = std::ranges::find_if(streams_, [&](const Stream& stream) {
      const Access& other = program_.accesses[stream.slot];
      return other.buffer == step.access->buffer && other.layout == step.access->layout &&
             std::abs(other.offset - step.access->offset) < kNear;
    });
    if (twin == streams_.end()) {
      streams_.push_back({step.instruction.slot, op == Op::Load ? lead : 0});
    } else if (program_.accesses[twin->slot].offset < step.access->offset) {
      twin->slot = step.instruction.slot;
    }
  }
}

// Each loop takes a share in proportion to its time.
void Schedule::share_out_prefetches(int tile, int callers_cost) {
  if (streams_.empty()) {
    return;
  }
  const int blocks = blocks_in(tile);
  for (int block = 0; block < blocks; ++block) {
    for (int stream = 0; stream < std::ssize(streams_); ++stream) {
      const int block_bytes = kBlock * size_of(program_.accesses[streams_[stream].slot].dtype);
      for (int byte = block * block_bytes;
           byte < (block + 1) * block_bytes && byte % TilePiece::kBytes == 0;
           byte += TilePiece::kBytes) {
        tile_pieces_.push_back({stream, byte});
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
    if (step.chain != nullptr ||
        (step.loop != nullptr && !step.is_lasting() && !step.is_in_chain && !is_done_by_producer)) {
      loops.emplace_back(&step.plan.share, total_cost += step.cost);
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

BoundSchedule::BoundSchedule(const Program& program, const Bindings& bindings, const Usage& usage)
    : program(program), bindings(bindings) {
  // One for each thread, so that no lock is needed.
  thread_local struct {
    std::vector<int64_t> key;
    std::unordered_map<std::vector<int64_t>, std::shared_ptr<const Schedule>, WordsHash> schedules;
  } cache;
  describe(cache.key, program, bindings, usage);
  if (const auto known = cache.schedules.find(cache.key); known != cache.schedules.end()) {
    schedule = known->second;
    return;
  }
  if (cache.schedules.size() == kMaxCachedSchedules) {
    cache.schedules.clear();
  }
  schedule = cache.schedules[cache.key] =
      std::make_shared<const Schedule>(program, bindings, usage);
}

}  // namespace ext::host
