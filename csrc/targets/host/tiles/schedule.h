// A program with its loops looked up, their order settled, and a place chosen for each value.
#pragma once

#include <c10/util/ArrayRef.h>

#include <vector>

#include "targets/host/jit/chain.h"

namespace ext::host {

inline std::span<const ValueId> operands_of(const Instruction& instruction) {
  return std::span(instruction.operands).first(arity(instruction.op));
}

// How a program is going to be run.
struct Usage {
  int tile;                        // the usual length of a range
  c10::ArrayRef<ValueId> results;  // that a loop of the caller's reads after the program has run
  int callers_cost = 0;
  // Only a step of a row sequence has one: what it reads is prefetched so many positions beyond the
  // next tile.
  std::optional<int64_t> lead;
};

// Threads share it, and so do launches that differ only in constants and addresses.
class Schedule {
 public:
  Schedule(const Program& program, const Bindings& bindings, const Usage& usage);
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;

  // A rough measure of the time for one element.
  int cost() const { return cost_; }
  // Whether it computes anything that is the same in every row.
  bool repeats_in_rows() const { return repeats_in_rows_; }

 private:
  friend class Interpreter;

  static constexpr int kNone = -1;
  // Where a value stays the same.
  static constexpr int64_t kNowhere = 0;
  static constexpr int64_t kEverywhere = -1;
  static constexpr int64_t kAlongARow = -2;

  struct Step {
    Instruction instruction;  // its operands are no aliases
    ValueId source;           // itself, but for a cast that changes no bit: that is an alias
    int element_size;
    int uses = 0;
    int last_use = 0;  // a position in order_
    // The length of the rows that it is the same for, or one of the three above.
    int64_t sameness = kNowhere;
    bool is_in_chain = false;
    bool needs_tile = true;
    bool must_copy = false;  // a Load whose memory is overwritten while its value is in use
    int scratch_offset = 0;
    int direct_store = kNone;      // a Store to whose memory this step may write its result at once
    const Chain* chain = nullptr;  // the one that it ends, and runs
    int cost = 0;                  // with that chain
    TileLoop loop = nullptr;
    const Access* access = nullptr;
    bool is_local = false;
    int64_t readable = 0;  // a Load may read padding up to this offset
    LoopPlan plan;         // operands that it lacks repeat the first

    // It often holds for the next tile too. So it has a tile of its own, and is computed again only
    // when an operand has changed.
    bool is_lasting() const { return sameness != kNowhere; }
  };

  struct Stream {
    int slot;
    int64_t lead;
  };

  void add_step(const Instruction& instruction, const Bindings& bindings);
  void choose_order();
  static int64_t sameness_of(const Layout& layout);
  std::optional<DType> chain_type_of(ValueId id) const;
  DType first_operand_of(ValueId id) const {
    return program_.code[program_.code[id].operands[0]].dtype;
  }
  void add_chain(c10::ArrayRef<ValueId> members, DType dtype);

  void resolve_overlaps(const Bindings& bindings, bool is_in_sequence);
  void assign_scratch();
  void choose_streams(int64_t lead);
  void share_out_prefetches(int tile, int callers_cost);

  const Program program_;

  c10::SmallVector<Step, 32> steps_;     // by value
  c10::SmallVector<ValueId, 32> order_;  // without constants and aliases
  // Of those, the steps that have something to do for the first tile, and for every later one.
  c10::SmallVector<const Step*, 16> once_;
  c10::SmallVector<const Step*, 16> each_tile_;
  c10::SmallVector<std::shared_ptr<const Chain>, 4> chains_;

  c10::SmallVector<Stream, 8> streams_;
  std::vector<TilePiece> tile_pieces_;
  Prefetch callers_share_;
  int scratch_bytes_ = 0;
  int cost_ = 0;
  bool repeats_in_rows_ = false;
};

// A schedule, new or remembered, with one launch's constants and addresses.
struct BoundSchedule {
  BoundSchedule(const Program& program, const Bindings& bindings, const Usage& usage);
  const Schedule* operator->() const { return schedule.get(); }

  const Program& program;
  const Bindings& bindings;
  std::shared_ptr<const Schedule> schedule;
};

}  // namespace ext::host
