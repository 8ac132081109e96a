// Runs a schedule over one tile at a time, one step after the other.
#pragma once

#include <memory>

#include "targets/host/tiles/schedule.h"
#include "targets/host/tiles/transposing.h"

namespace ext::host {

// One thread's state for one schedule.
class Interpreter {
 public:
  explicit Interpreter(const BoundSchedule& bound);
  ~Interpreter();

  // The range is at most a tile, unless the schedule is one loop, and `next` is where the following
  // one will begin. `reduced` holds whole blocks for each fold. A schedule that folds writes there
  // instead: a result for each row of the range, or for each tile of a longer row.
  void run(Range range, int64_t next, const Partials* reduced = nullptr);
  // Passes a patch of a product's sums through at once. False if it must go row by row.
  bool run(const Patch& patch, const std::byte* sums);
  // In a row sequence: moves the locals back by so many rows.
  void rewind_locals(int64_t rows);
  // What the caller's loop over the result should prefetch.
  Prefetcher callers_share() const { return {schedule_.callers_share_, next_.data()}; }
  // One element for each position of the latest range.
  const std::byte* elements_of(ValueId result, int count) {
    return spelt_out(step_of(result), count);
  }
  // The same, unless it is uniform.
  Operand operand(ValueId result) const { return values_[step_of(result).source]; }

 private:
  using Step = Schedule::Step;
  struct Scratch;

  // The elements that a lasting load or index has.
  struct Source {
    int64_t offset;
    int64_t phase;  // 0 within a row
    int count;      // 0 for a uniform value

    static std::optional<Source> across_rows(const Layout& layout, Range range);
    bool operator==(const Source&) const = default;
  };

  struct Freshness {
    int64_t tile = 0;  // in which a lasting value last changed
    std::optional<Source> source;
  };

  // An access's memory, and the innermost row that it was last in, which spares most divisions.
  struct Place {
    std::byte* base = nullptr;
    int64_t row_begin = 0;
    int64_t row_end = 0;
    Run row{};
    int64_t rows_left = 0;  // that follow at one stride
    Panel panel;
  };

  const Step& step_of(ValueId result) const {
    return schedule_
        .steps_[std::ranges::find(schedule_.results_, result, &std::pair<ValueId, ValueId>::first)
                    ->second];
  }
  const std::byte* spelt_out(const Step& step, int count);
  const std::byte* operand_of(const Step& step, int index, int count) {
    return spelt_out(schedule_.steps_[step.instruction.operands[index]], count);
  }
  std::byte* base_of(const Step& step) const { return places_[step.instruction.slot].base; }
  std::optional<Run> locate(const Step& step, Range range);
  static void find_row(Place& place, const Layout& layout, int64_t position);
  std::byte* tile_of(const Step& step) const { return scratch_ + step.scratch_offset; }
  void refresh(const Step& step, Range range);
  Operand load(const Step& step, const std::byte* base, Range range);
  Operand load_displaced(const Step& step, Range range);
  Operand index(const Step& step, Range range);
  void compute(const Step& step, Range range);
  GeneratedLoop::Call call_of(const GeneratedLoop& loop, int64_t ahead, const Partials* totals);
  void store(const Step& step, Range range);
  void raise(const Step& step, int count);

  const BoundSchedule& bound_;
  const Schedule& schedule_;
  std::unique_ptr<Scratch> lease_;
  std::byte* scratch_;

  int64_t tiles_ = 0;
  c10::SmallVector<Place, 8> places_;           // by slot
  c10::SmallVector<const std::byte*, 8> next_;  // by stream
  c10::SmallVector<Operand, 32> values_;
  c10::SmallVector<Freshness, 32> freshness_;
  // For a generated loop.
  c10::SmallVector<Port, 16> ports_;
  c10::SmallVector<int64_t, 16> starts_;
};

}  // namespace ext::host
