// Runs a program over one tile at a time, one instruction after the other.
#pragma once

#include <memory>
#include <vector>

#include "targets/host/strided.h"
#include "targets/host/tile_kernels.h"

namespace ext::host {

// A program with its loops looked up and a place chosen for each value. Threads share it.
class Schedule {
 public:
  // `tile` is the usual length of a range. `results` are read by a loop of the caller's
  // after the program has run, at about `callers_cost`.
  Schedule(const Program& program, const Bindings& bindings, int tile,
           std::initializer_list<ValueId> results = {}, int callers_cost = 0);

  // A rough measure of the time for one element.
  int cost() const { return cost_; }

 private:
  friend class Interpreter;

  static constexpr int kNone = -1;

  struct Step {
    Instruction instruction;
    int element_size;
    int last_use;
    bool is_alias = false;  // a cast that changes no bit; other steps read its operand instead
    int scratch_offset = 0;
    int uniform_offset = 0;  // of a block of its own, in which a uniform value outlasts the tile
    TileLoop loop = nullptr;
    const Access* access = nullptr;
    std::byte* base = nullptr;
    int direct_store = kNone;  // a Store to whose memory this step may write its result at once
    bool must_copy = false;    // a Load whose memory is overwritten while its value is in use
    LoopPlan plan;             // operands that it lacks repeat the first
    int64_t readable = 0;      // a Load may read padding up to this offset
  };

  void resolve_aliases();
  void assign_scratch();
  void share_out_prefetches(int tile, int callers_cost);

  const Program& program_;
  uint32_t* fault_;
  c10::SmallVector<Step, 24> steps_;
  std::vector<TilePiece> tile_pieces_;
  Prefetch callers_share_;
  int scratch_bytes_ = 0;

  int cost_ = 0;
};

// One thread's state for one schedule.
class Interpreter {
 public:
  explicit Interpreter(const Schedule& schedule);
  ~Interpreter();

  // The range is at most a tile. `reduced` holds whole blocks, for Reduced and ReducedIndex.
  void run(Range range, Partials reduced = {}) { run(range, range.begin + range.count, reduced); }
  // `next` is where the following range will begin.
  void run(Range range, int64_t next, Partials reduced = {});
  // What the caller's loop over the result should prefetch.
  Prefetcher callers_share() const { return {schedule_.callers_share_, next_}; }
  // One element for each position of the latest range.
  const std::byte* elements_of(ValueId value, int count);
  // The same, unless it is uniform.
  Operand operand(ValueId value) const { return values_[value]; }

 private:
  using Step = Schedule::Step;
  struct Scratch;

  // When a uniform value was last worked out, counted in tiles, and from which element if loaded.
  struct Freshness {
    int64_t tile = 0;
    const std::byte* source = nullptr;
  };

  Operand load(const Step& step, const std::byte* base, Range range);
  Freshness& freshness_of(const Step& step) { return freshness_[&step - schedule_.steps_.data()]; }
  Operand load_uniform(const Step& step, const std::byte* element);
  Operand load_displaced(const Step& step, Range range);
  void compute(const Step& step, Range range, Operand& result);
  void store(const Step& step, Range range);
  void raise(const Step& step, int count);
  void index(const Step& step, Range range);

  const Schedule& schedule_;
  std::unique_ptr<Scratch> lease_;
  std::byte* scratch_;
  int64_t next_ = 0;
  int64_t tiles_ = 0;
  c10::SmallVector<Operand, 24> values_;
  c10::SmallVector<Freshness, 24> freshness_;
};

}  // namespace ext::host
