#include "targets/host/tiles/schedule.h"

#include <c10/util/Exception.h>

#include <algorithm>

namespace ext::host {
namespace {

bool keeps_bits(const Instruction& instruction, const Program& program) {
  const DType from = program.code[instruction.operands[0]].dtype;
  return instruction.op == Op::BitCast ||
         (instruction.op == Op::Cast && !is_floating(from) && !is_floating(instruction.dtype) &&
          size_of(from) == size_of(instruction.dtype));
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

}  // namespace ext::host
