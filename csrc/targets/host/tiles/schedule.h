// A program with its loops looked up, their order settled, and a place chosen for each value.
#pragma once

#include <c10/util/ArrayRef.h>

#include <memory>
#include <vector>

#include "targets/host/tiles/division.h"
#include "targets/host/tiles/generated_loop.h"
#include "targets/host/tiles/sameness.h"

namespace ext::host {

// How a program is going to be run.
struct Usage {
  int tile;                        // the usual length of a range
  c10::ArrayRef<ValueId> results;  // that a loop of the caller's reads after the program has run
  int callers_cost = 0;
  // Only a step of a row sequence has one: what it reads is prefetched so many positions beyond the
  // next tile.
  std::optional<int64_t> lead;
  // Where the results are only combined along runs of this length: how, in their order.
  int64_t fold_length = 0;
  c10::ArrayRef<Fold> folds;
  bool is_read_back = true;  // whether the same launch may read what it stores
};

// Threads share it, and so do launches that differ only in constants and addresses.
class Schedule {
 public:
  // With a division, `program` is the one in it.
  Schedule(const Program& program, const Bindings& bindings, const Usage& usage,
           const Division* division = nullptr);
  // With generated loops. Null if there is no code for them.
  static std::shared_ptr<const Schedule> compile(const Program& program, const Bindings& bindings,
                                                 const Usage& usage);
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;

  // A rough measure of the time for one element.
  int cost() const { return cost_; }
  // Whether it computes anything that is the same in every row.
  bool repeats_in_rows() const { return repeats_in_rows_; }
  // Whether it keeps no value in a tile, so that a range may be longer than one.
  bool is_one_loop() const { return is_one_loop_; }
  // Whether a run leaves each fold's results, instead of the values.
  bool folds() const { return folds_; }
  int64_t positions() const { return positions_; }

 private:
  friend class Interpreter;
  class LoopMaker;

  static constexpr int kNone = -1;

  struct Step {
    Instruction instruction;  // its operands are no aliases
    ValueId source;           // itself, but for a cast that changes no bit: that is an alias
    int element_size;
    int last_use = 0;  // a position in order_
    Sameness sameness = kNowhere;
    bool is_in_loop = false;  // a generated one
    bool ends_loop = false;
    Pattern dense_pattern = Pattern::Dense;  // there
    bool needs_tile = true;
    bool must_copy = false;  // a Load whose memory is overwritten while its value is in use
    int scratch_offset = 0;
    int panel_offset = kNone;  // of a transposed Load
    int direct_store = kNone;  // a Store to whose memory this step may write its result at once
    const GeneratedLoop* generated = nullptr;  // the one that it ends, and runs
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

  void add_step(const Instruction& instruction, const Bindings& bindings, bool is_in_loop);
  void find_uses(const Division* division);
  void make_loops(c10::ArrayRef<Fold> folds, int64_t fold_length);

  void resolve_overlaps(const Bindings& bindings, bool is_in_sequence);
  void assign_scratch();
  void choose_streams(int64_t lead);
  void leave_streams_to_loops(const Bindings& bindings, bool is_read_back);
  void share_out_prefetches(int tile, int callers_cost);

  const Program program_;

  c10::SmallVector<Step, 32> steps_;     // by value
  c10::SmallVector<ValueId, 32> order_;  // without constants and aliases
  // Of those, the steps that have something to do for the first tile, and for every later one.
  c10::SmallVector<const Step*, 16> once_;
  c10::SmallVector<const Step*, 16> each_tile_;
  c10::SmallVector<const Step*, 8> constants_;  // that need a block in memory
  // The caller's values, and their numbers here.
  c10::SmallVector<std::pair<ValueId, ValueId>, 4> results_;
  std::vector<GeneratedLoop> loops_;

  c10::SmallVector<Stream, 8> streams_;
  std::vector<TilePiece> tile_pieces_;
  Prefetch callers_share_;
  int scratch_bytes_ = 0;
  int cost_ = 0;
  int64_t positions_ = 0;
  int64_t lead_ = 0;
  bool repeats_in_rows_ = false;
  bool is_one_loop_ = false;
  bool takes_patches_ = false;  // one loop, but for its sums
  bool folds_ = false;
  bool writes_around_caches_ = false;
};

// A schedule, new or remembered, with one launch's constants and addresses. It has generated loops
// once its program has run for about as long as they take to compile.
struct BoundSchedule {
  BoundSchedule(const Program& program, const Bindings& bindings, const Usage& usage);
  const Schedule* operator->() const { return schedule.get(); }

  const Program& program;
  const Bindings& bindings;
  std::shared_ptr<const Schedule> schedule;
};

}  // namespace ext::host
