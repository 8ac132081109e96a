// Where a schedule's values lie: in a tile, or in an array's own memory.
#include <algorithm>

#include "targets/host/tiles/schedule.h"
#include "targets/host/tiles/transposing.h"

namespace ext::host {
namespace {

// Keeps tiles from all falling on the same sets of the cache.
constexpr int kStagger = 320;

}  // namespace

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
  for (int position = std::ssize(order_) - 1; position >= 0; --position) {
    const Step& store = steps_[order_[position]];
    if (store.instruction.op != Op::Store) {
      continue;
    }
    Step& value = steps_[store.instruction.operands[0]];
    const int made_at = std::ranges::find(order_, value.source) - order_.begin();
    bool can_write_early = value.loop != nullptr && !value.is_lasting() && !store.is_in_loop;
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
    if (step.instruction.op == Op::Constant && !step.is_in_loop) {
      step.scratch_offset = take(kBlock * step.element_size);
    }
    // It reads ahead, so nothing may be writing the array.
    if (step.readable > 0 && !step.is_lasting() && is_transposed(*step.access)) {
      step.panel_offset = take(Panel::kBytes + kBlock * kLargestElement);
    }
  }
  c10::SmallVector<int, 8> spare;
  // A generated loop runs all its steps on a part of the tile, so it reuses none that it reads.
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
    if (!step.is_in_loop || step.ends_loop) {
      spare.append(std::exchange(spent, {}));
    }
  }
}

}  // namespace ext::host
