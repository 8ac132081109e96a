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

bool can_fold_in_registers(const Program& program, const Usage& usage) {
  const auto is_short = [&](const Fold& fold) {
    return usage.fold_length < fold_lanes(size_of(program.code[fold.value].dtype));
  };
  // A turn is as wide as the lanes, which for bytes is too much for wider values.
  const auto fits = [&](const Fold& fold) {
    const int size = size_of(program.code[fold.value].dtype);
    return size >= 4 || std::ranges::all_of(program.code, [](const Instruction& each) {
             return size_of(each.dtype) <= 2;
           });
  };
  return usage.fold_length > 1 && std::ranges::all_of(usage.folds, fits) &&
         std::ranges::all_of(usage.folds, [&](const Fold& fold) {
           return !fold.indexed && !is_complex(program.code[fold.value].dtype) &&
                  is_short(fold) == is_short(usage.folds[0]);
         });
}

}  // namespace

std::shared_ptr<const Schedule> Schedule::compile(const Program& program, const Bindings& bindings,
                                                  const Usage& usage) {
  const Division division = divide_program(
      program, usage.results, can_fold_in_registers(program, usage) ? usage.fold_length : 0);
  auto schedule = std::make_shared<const Schedule>(division.program, bindings, usage, &division);
  return std::ranges::count(schedule->loops_, nullptr, &GeneratedLoop::code) == 0 ? schedule
                                                                                  : nullptr;
}

Schedule::Schedule(const Program& program, const Bindings& bindings, const Usage& usage,
                   const Division* division)
    : program_(program),
      positions_(program.accesses.empty() ? 0 : program.accesses[0].layout.numel()),
      lead_(usage.lead.value_or(0)),
      folds_(division != nullptr && division->can_fold) {
  steps_.reserve(program.code.size());
  for (size_t id = 0; id < program.code.size(); ++id) {
    add_step(program.code[id], bindings,
             division != nullptr && division->loop_of[id] != Division::kInterpreted);
  }
  c10::SmallVector<Fold, Folding::kMaxFolds> folds;
  for (size_t i = 0; i < usage.results.size(); ++i) {
    results_.emplace_back(usage.results[i],
                          division != nullptr ? division->results[i] : usage.results[i]);
    if (folds_) {
      folds.push_back({usage.folds[i].reducer, false, results_[i].second});
    }
  }
  find_uses(division);
  resolve_overlaps(bindings, usage.lead.has_value());
  assign_scratch();
  choose_streams(lead_);
  leave_streams_to_loops(bindings, usage.is_read_back);
  share_out_prefetches(usage.tile, folds_ ? 0 : usage.callers_cost);
  make_loops(folds, usage.fold_length);
  for (const ValueId id : order_) {
    const Step& step = steps_[id];
    if (!step.is_in_loop || step.ends_loop) {
      (step.sameness == kEverywhere ? once_ : each_tile_).push_back(&step);
    }
  }
  const auto needs_own_tile = [](const Step& step) { return step.is_in_loop && step.needs_tile; };
  const bool ends_in_one_loop = !each_tile_.empty() && each_tile_.back()->ends_loop &&
                                std::ranges::none_of(steps_, needs_own_tile);
  is_one_loop_ = ends_in_one_loop && each_tile_.size() == 1;
  takes_patches_ = ends_in_one_loop && once_.empty() && each_tile_.size() == 2 &&
                   each_tile_[0]->instruction.op == Op::Reduced;
}

void Schedule::add_step(const Instruction& instruction, const Bindings& bindings, bool is_in_loop) {
  const auto [op, dtype, slot, operands] = instruction;
  const auto id = static_cast<ValueId>(steps_.size());
  Step& step = steps_.emplace_back(Step{instruction, id, size_of(dtype)});
  cost_ += cost_of(op);
  if (!is_in_loop && keeps_bits(instruction, program_)) {
    step.source = steps_[operands[0]].source;
    return;
  }
  for (int i = 0; i < arity(op); ++i) {
    step.instruction.operands[i] = steps_[operands[i]].source;
  }
  if (moves_memory(op) || op == Op::Index) {
    step.access = &program_.accesses[slot];
    step.is_local = bindings.row_bytes(*step.access) > 0;
  }
  step.is_in_loop = is_in_loop;
  step.needs_tile = !is_in_loop && op != Op::Store && op != Op::Raise && op != Op::Reduced &&
                    op != Op::ReducedIndex;
  if (is_in_loop) {
    order_.push_back(id);
    return;
  }
  step.sameness = sameness_of(step.instruction, program_,
                              [&](ValueId value) { return steps_[value].sameness; });
  step.plan.operands.fill(step.instruction.operands[0]);
  std::copy_n(step.instruction.operands.begin(), arity(op), step.plan.operands.begin());

  const TileKernels& kernels = tile_kernels();
  if (op >= Op::Cast) {
    const DType from = program_.code[operands[arity(op) - 1]].dtype;
    step.loop = op == Op::Cast ? kernels.cast(from, dtype) : kernels.math(op, from);
    TORCH_INTERNAL_ASSERT(step.loop != nullptr, name_of(op), " is not defined for ", name_of(from));
    repeats_in_rows_ |= step.sameness > 0;
  } else if (op == Op::Store) {
    step.loop = kernels.cast(dtype, dtype);
  }
  op == Op::Constant ? constants_.push_back(&step) : order_.push_back(id);
}

// A generated loop's value needs a tile only if it is read outside that loop.
void Schedule::find_uses(const Division* division) {
  const auto loop_of = [&](size_t id) {
    return division != nullptr && id < steps_.size() ? division->loop_of[id]
                                                     : Division::kInterpreted;
  };
  const auto note_use = [&](ValueId id, int position, int loop) {
    Step& step = steps_[steps_[id].source];
    step.last_use = position;
    step.needs_tile |= step.is_in_loop && loop_of(step.source) != loop;
  };
  int last_loop = Division::kInterpreted;
  for (int position = 0; position < std::ssize(order_); ++position) {
    const ValueId id = order_[position];
    steps_[id].last_use = position;
    steps_[id].ends_loop = steps_[id].is_in_loop && loop_of(id + 1) != loop_of(id);
    last_loop = std::max(last_loop, loop_of(id));
    for (const ValueId operand : operands_of(steps_[id].instruction)) {
      note_use(operand, position, loop_of(id));
    }
  }
  for (const auto& [given, own] : results_) {
    note_use(own, order_.size(), folds_ ? last_loop : Division::kInterpreted);
  }
}

}  // namespace ext::host
