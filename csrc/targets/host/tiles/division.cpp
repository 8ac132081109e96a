#include "targets/host/tiles/division.h"

#include <algorithm>

#include "targets/host/jit/loop_spec.h"
#include "targets/host/tiles/sameness.h"
#include "targets/host/tiles/strided.h"

namespace ext::host {
namespace {

// Shorter rows leave most of a register empty, which pays only for little arithmetic.
constexpr int64_t kRowWorthAVector = 4;
constexpr int kLittleArithmetic = 24;
// One call takes the rows of one plane.
constexpr int64_t kPlaneWorthACall = 32;
// What costs more is not computed again for each row.
constexpr int kCheap = 4;

bool is_worth_a_loop(const Program& program, int64_t row_length) {
  int cost = 0;
  for (const Instruction& instruction : program.code) {
    cost += std::min(cost_of(instruction.op), 2 * kCheap);
  }
  return row_length >= kRowWorthAVector || cost <= kLittleArithmetic;
}

bool is_worth_walking_in_rows(const Program& program) {
  CommonShape shape;
  if (!std::ranges::all_of(program.accesses,
                           [&](const Access& access) { return shape.include(access.layout); })) {
    return false;
  }
  const Sizes sizes = shape.sizes();
  return sizes.size() < 2 || (is_worth_a_loop(program, sizes[0]) &&
                              (sizes.size() == 2 || sizes[0] * sizes[1] >= kPlaneWorthACall));
}

class Divider {
 public:
  explicit Divider(const Program& program)
      : program_(program), walks_rows_(is_worth_walking_in_rows(program)) {
    division_.program = {{}, program.accesses, program.constants};
    for (const Instruction& instruction : program.code) {
      classify(instruction);
    }
  }

  Division divide(c10::ArrayRef<ValueId> results, int64_t fold_length) && {
    division_.can_fold =
        fold_length > 0 && is_worth_a_loop(program_, fold_length) && has_whole_runs(fold_length);
    const auto is_read_as_it_lies = [&, may_fold = division_.can_fold](ValueId id) {
      // In a tile of several rows, the interpreter would compute it for each element.
      const bool changes_often = values_[id].sameness == kAlongARow &&
                                 program_.code[id].op >= Op::Cast &&
                                 row_length_of(program_, INT64_MAX) < kShortRow;
      return !may_fold && values_[id].is_repeatable && !changes_often;
    };
    int last = 0;
    for (size_t id = 0; id < values_.size(); ++id) {
      if (!values_[id].fits_a_loop) {
        want_interpreted(id);
        last = is_store(id) ? last : std::max(last, values_[id].stage);
      }
    }
    for (const ValueId id : results) {
      if (is_read_as_it_lies(id)) {
        want_interpreted(id);
      }
    }
    pass_wishes_on();
    for (int stage = 0; stage < last; ++stage) {
      add_interpreted([&](size_t id) { return !is_store(id) && values_[id].stage == stage; });
      want_operands_of([&](size_t id) { return !is_store(id) && values_[id].stage == stage + 1; });
      add_loop(stage);
    }
    add_interpreted([&](size_t id) { return !is_store(id) && values_[id].stage == last; });
    want_operands_of([&](size_t id) { return is_store(id); });
    for (size_t id = 0; id < values_.size(); ++id) {
      values_[id].is_wanted |= is_store(id) || program_.code[id].op == Op::Raise;
    }
    for (const ValueId id : results) {
      values_[id].is_wanted |= !is_read_as_it_lies(id);
    }
    add_loop(last);
    division_.can_fold &= std::ranges::count(division_.loop_of, last) > 0;
    add_interpreted([&](size_t id) { return is_store(id); });
    for (const ValueId id : results) {
      division_.results.push_back(is_read_as_it_lies(id) ? values_[id].interpreted
                                                         : for_a_loop(id));
    }
    return std::move(division_);
  }

 private:
  static constexpr int kAbsent = -1;

  struct Value {
    Sameness sameness;
    bool fits_a_loop;
    bool is_repeatable;
    bool needs_no_tile = fits_a_loop;  // nor does anything that it is made of
    int stage = 0;                     // how many loops must run before it can be made
    bool is_interpreted = false;
    bool is_wanted = false;  // from the next loop
    // Its numbers in the new program.
    int interpreted = kAbsent;
    int looped = kAbsent;

    // Then the interpreter waits for that loop.
    bool is_only_looped() const { return fits_a_loop && !is_repeatable; }
  };

  bool is_store(size_t id) const { return program_.code[id].op == Op::Store; }

  void classify(const Instruction& instruction) {
    const Sameness sameness =
        sameness_of(instruction, program_, [&](ValueId id) { return values_[id].sameness; });
    Value value{sameness, fits_a_loop(instruction, sameness),
                sameness != kNowhere || arity(instruction.op) == 0};
    for (const ValueId id : operands_of(instruction)) {
      const int wait = !value.fits_a_loop && values_[id].is_only_looped() ? 1 : 0;
      value.needs_no_tile &= values_[id].needs_no_tile;
      value.stage = std::max(value.stage, values_[id].stage + wait);
    }
    values_.push_back(value);
  }

  bool fits_a_loop(const Instruction& instruction, Sameness sameness) const {
    const auto& [op, dtype, slot, operands] = instruction;
    switch (op) {
      case Op::Constant:
      case Op::Raise:
        return true;
      case Op::Load:
      case Op::Index:
        return fits_a_loop(program_.accesses[slot]);
      case Op::Gather:
        // The interpreter asks ahead for scattered elements, and sees when a tile's are a row.
        return fits_a_loop(program_.accesses[slot]) && !is_complex(dtype) &&
               (values_[operands[0]].sameness < 0 ? values_[operands[0]].needs_no_tile
                                                  : !is_far_flung(program_.accesses[slot]));
      case Op::Store: {
        // A precompiled loop writes straight to memory.
        const bool is_written_at_once = !values_[operands[0]].fits_a_loop &&
                                        program_.code[operands[0]].op >= Op::Cast &&
                                        program_.accesses[slot].layout.is_contiguous();
        return fits_a_loop(program_.accesses[slot]) && !is_written_at_once;
      }
      default:
        return op >= Op::Cast && (sameness <= 0 || cost_of(op) <= kCheap) &&
               has_instructions(op, dtype, program_.code[operands[arity(op) - 1]].dtype);
    }
  }

  bool fits_a_loop(const Access& access) const {
    const auto& dims = access.layout.dims();
    return (walks_rows_ || dims.size() < 2) && !is_transposed(access) &&
           (!is_complex(access.dtype) || dims.empty() || dims[0].stride == 0 ||
            dims[0].stride == 1);
  }

  bool has_whole_runs(int64_t length) const {
    return std::ranges::all_of(program_.accesses, [&](const Access& access) {
      const auto& dims = access.layout.dims();
      return dims.empty() || dims[0].size % length == 0;
    });
  }

  void want_interpreted(size_t id) { values_[id].is_interpreted = true; }

  // The interpreter reads loads in place, and computes a lasting value only when it changes.
  void pass_wishes_on() {
    for (size_t id = values_.size(); id-- > 0;) {
      for (const ValueId operand : operands_of(program_.code[id])) {
        values_[operand].is_interpreted |=
            values_[id].is_interpreted && values_[operand].is_repeatable;
      }
    }
  }

  template <class Predicate>
  void want_operands_of(Predicate is_meant) {
    for (size_t id = 0; id < values_.size(); ++id) {
      if (values_[id].is_interpreted && is_meant(id)) {
        for (const ValueId operand : operands_of(program_.code[id])) {
          values_[operand].is_wanted |= values_[operand].is_only_looped();
        }
      }
    }
  }

  template <class Predicate>
  void add_interpreted(Predicate is_meant) {
    for (size_t id = 0; id < values_.size(); ++id) {
      if (values_[id].is_interpreted && is_meant(id)) {
        values_[id].interpreted = append(id, Division::kInterpreted, [&](ValueId operand) {
          return values_[operand].is_interpreted ? values_[operand].interpreted
                                                 : values_[operand].looped;
        });
      }
    }
  }

  int for_a_loop(ValueId id) const {
    return values_[id].fits_a_loop ? values_[id].looped : values_[id].interpreted;
  }

  void add_loop(int loop) {
    for (size_t id = values_.size(); id-- > 0;) {
      Value& value = values_[id];
      value.is_wanted &= value.fits_a_loop && (value.is_repeatable || value.looped == kAbsent);
      for (const ValueId operand : operands_of(program_.code[id])) {
        values_[operand].is_wanted |= value.is_wanted;
      }
    }
    for (size_t id = 0; id < values_.size(); ++id) {
      if (std::exchange(values_[id].is_wanted, false)) {
        values_[id].looped = append(id, loop, [&](ValueId operand) { return for_a_loop(operand); });
      }
    }
  }

  template <class Renumber>
  ValueId append(size_t id, int loop, Renumber renumber) {
    Instruction instruction = program_.code[id];
    std::ranges::transform(operands_of(program_.code[id]), instruction.operands.begin(), renumber);
    division_.loop_of.push_back(loop);
    return division_.program.append(instruction);
  }

  const Program& program_;
  const bool walks_rows_;
  std::vector<Value> values_;
  Division division_;
};

}  // namespace

Division divide_program(const Program& program, c10::ArrayRef<ValueId> results,
                        int64_t fold_length) {
  return Divider(program).divide(results, fold_length);
}

}  // namespace ext::host
