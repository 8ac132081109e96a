#include "targets/host/tiles/interpreter.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "targets/host/tiles/search.h"

namespace ext::host {
namespace {

constexpr int kCacheLine = 64;

}  // namespace

// A schedule's scratch, and one more tile in which to spell out a uniform value.
struct Interpreter::Scratch {
  struct alignas(kCacheLine) Line {
    std::byte bytes[kCacheLine];
  };
  std::vector<Line> lines;

  static std::vector<std::unique_ptr<Scratch>>& idle() {
    thread_local std::vector<std::unique_ptr<Scratch>> scratches;
    return scratches;
  }
};

Interpreter::Interpreter(const BoundSchedule& bound)
    : bound_(bound),
      schedule_(*bound.schedule),
      next_(schedule_.streams_.size()),
      values_(schedule_.steps_.size()),
      freshness_(values_.size()) {
  for (const Access& access : bound.program.accesses) {
    places_.push_back(
        {access.buffer == Access::kNoBuffer ? nullptr : bound.bindings.address(access)});
  }

  auto& idle = Scratch::idle();
  if (idle.empty()) {
    idle.reserve(idle.capacity() + 1);  // so that giving it back cannot fail
    lease_ = std::make_unique<Scratch>();
  } else {
    lease_ = std::move(idle.back());
    idle.pop_back();
  }
  const size_t lines = (schedule_.scratch_bytes_ + kTile * kLargestElement) / kCacheLine;
  lease_->lines.resize(std::max(lines, lease_->lines.size()));
  scratch_ = reinterpret_cast<std::byte*>(lease_->lines.data());

  for (const Step* step : schedule_.constants_) {
    const uint64_t& bits = bound.program.constants[step->instruction.slot];
    fill(tile_of(*step), reinterpret_cast<const std::byte*>(&bits), step->element_size, kBlock);
    values_[step->source] = {tile_of(*step), true};
    freshness_[step->source].tile = 1;
  }
  for (const Step* step : schedule_.each_tile_) {
    if (step->panel_offset != Schedule::kNone) {
      places_[step->instruction.slot].panel = Panel(scratch_ + step->panel_offset);
    }
  }
  for (const GeneratedLoop& loop : schedule_.loops_) {
    ports_.resize_for_overwrite(std::max(ports_.size(), loop.ports.size()));
    starts_.resize_for_overwrite(ports_.size());
    for (const auto [kind, source, element_size] : loop.links) {
      if (kind == GeneratedLoop::Link::Kind::Tile && schedule_.steps_[source].is_in_loop) {
        values_[source] = {tile_of(schedule_.steps_[source]), false};
      }
    }
  }
}

Interpreter::~Interpreter() {
  if (schedule_.writes_around_caches_) {
    // Streaming stores are ordered by nothing less.
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  Scratch::idle().push_back(std::move(lease_));
}

void Interpreter::rewind_locals(int64_t rows) {
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    const Access& access = bound_.program.accesses[slot];
    if (const int64_t row_bytes = bound_.bindings.row_bytes(access); row_bytes > 0) {
      places_[slot].base = bound_.bindings.address(access) - rows * row_bytes;
    }
  }
}

void Interpreter::find_row(Place& place, const Layout& layout, int64_t position) {
  const auto& dims = layout.dims();
  if (dims.size() <= 1) {
    place = {place.base, 0, INT64_MAX, {0, dims.empty() ? 0 : dims[0].stride}};
  } else if (place.rows_left > 0 && is_within(position - place.row_end, dims[0].size - 1)) {
    place.row_begin = place.row_end;
    place.row_end += dims[0].size;
    place.row.offset += dims[1].stride;
    --place.rows_left;
  } else {
    auto [rest, column] = divide(position, dims[0].size);
    place.row_begin = position - column;
    place.row_end = place.row_begin + dims[0].size;
    place.row = {0, dims[0].stride};
    for (size_t d = 1; d < dims.size(); ++d) {
      const auto [outside, coordinate] =
          d + 1 < dims.size() ? divide(rest, dims[d].size) : std::pair(int64_t{0}, rest);
      place.row.offset += coordinate * dims[d].stride;
      place.rows_left = d == 1 ? dims[1].size - 1 - coordinate : place.rows_left;
      rest = outside;
    }
  }
}

EXT_INLINE std::optional<Run> Interpreter::locate(const Step& step, Range range) {
  Place& place = places_[step.instruction.slot];
  if (range.begin < place.row_begin || range.begin >= place.row_end) {
    find_row(place, step.access->layout, range.begin);
  }
  if (range.begin + range.count > place.row_end) {
    return std::nullopt;
  }
  return Run{place.row.offset + (range.begin - place.row_begin) * place.row.stride,
             place.row.stride};
}

void Interpreter::run(Range range, int64_t next, const Partials* reduced) {
  for (size_t stream = 0; stream < next_.size(); ++stream) {
    const auto [slot, lead] = schedule_.streams_[stream];
    const Access& access = bound_.program.accesses[slot];
    next_[stream] =
        places_[slot].base + offset_of(access.layout, next + lead) * size_of(access.dtype);
  }
  if (++tiles_ == 1) {
    for (const Step* step : schedule_.once_) {
      refresh(*step, range);
    }
  }
  for (const Step* each : schedule_.each_tile_) {
    const Step& step = *each;
    const Op op = step.instruction.op;
    Operand& value = values_[step.source];
    if (step.ends_loop) {
      const int64_t ahead = next == range.begin + range.count ? kTile : next - range.begin;
      step.generated->run(range, call_of(*step.generated, ahead, reduced));
    } else if (step.is_lasting()) {
      refresh(step, range);
    } else if (op >= Op::Cast) {
      compute(step, range);
    } else if (op == Op::Load) {
      value = load(step, base_of(step), range);
    } else if (op == Op::Store) {
      store(step, range);
    } else if (op == Op::Gather) {
      value = load_displaced(step, range);
    } else if (op == Op::Index) {
      value = index(step, range);
    } else if (op == Op::Reduced) {
      value = {reduced[step.instruction.slot].values, false};
    } else if (op == Op::ReducedIndex) {
      value = {reinterpret_cast<const std::byte*>(reduced[step.instruction.slot].indices), false};
    } else if (op == Op::Raise) {
      raise(step, range.count);
    } else {
      value = {tile_of(step), false};
      search(reinterpret_cast<int64_t*>(tile_of(step)), base_of(step), *step.access, range,
             operand_of(step, 0, range.count), op == Op::SearchRight);
    }
  }
}

bool Interpreter::run(const Patch& patch, const std::byte* sums) {
  if (!schedule_.takes_patches_) {
    return false;
  }
  values_[schedule_.each_tile_[0]->source] = {sums, false};
  const GeneratedLoop& loop = schedule_.loops_[0];
  return loop.run(patch, call_of(loop, patch.stride, nullptr));
}

const std::byte* Interpreter::spelt_out(const Step& step, int count) {
  const auto [data, is_uniform] = values_[step.source];
  if (!is_uniform) {
    return data;
  }
  std::byte* tile = scratch_ + schedule_.scratch_bytes_;
  fill(tile, data, step.element_size, count);
  return tile;
}

// Among rows that are all the same, a few numbers say which elements a range has.
std::optional<Interpreter::Source> Interpreter::Source::across_rows(const Layout& layout,
                                                                    Range range) {
  const auto& dims = layout.dims();
  const int64_t alike = dims[0].size * dims[1].size;
  const int64_t position = divide(range.begin, alike).second;
  if (dims[0].stride == 0 || position + range.count > alike) {
    return std::nullopt;
  }
  return {{offset_of(layout, range.begin), divide(position, dims[0].size).second + 1, range.count}};
}

// No kernel writes an element that it reads for several positions.
EXT_INLINE void Interpreter::refresh(const Step& step, Range range) {
  Freshness& freshness = freshness_[step.source];
  Operand& value = values_[step.source];
  if (step.access == nullptr) {
    const auto& [first, second, third] = step.plan.operands;
    if (std::max({freshness_[first].tile, freshness_[second].tile, freshness_[third].tile}) ==
        tiles_) {
      freshness.tile = tiles_;
      value = {tile_of(step), values_[first].is_uniform && values_[second].is_uniform &&
                                  values_[third].is_uniform};
      step.loop(tile_of(step), values_.data(), step.plan,
                value.is_uniform ? 1 : blocks_in(range.count), next_.data());
    }
    return;
  }
  const auto run = locate(step, range);
  const std::optional<Source> source =
      run ? Source{run->offset, 0, run->stride == 0 ? 0 : range.count}
          : Source::across_rows(step.access->layout, range);
  if (!source || source != freshness.source) {
    freshness = {tiles_, source};
    value =
        step.instruction.op == Op::Index ? index(step, range) : load(step, base_of(step), range);
  }
}

Operand Interpreter::load(const Step& step, const std::byte* base, Range range) {
  std::byte* tile = tile_of(step);
  if (const auto run = locate(step, range)) {
    const std::byte* first = base + run->offset * step.element_size;
    if (run->stride == 0) {
      fill(tile, first, step.element_size, kBlock);
      return {tile, true};
    }
    const int padded = blocks_in(range.count) * kBlock;
    if (run->stride == 1 && !step.must_copy &&
        (padded == range.count || run->offset + padded <= step.readable)) {
      return {first, false};
    }
    if (step.panel_offset != Schedule::kNone && range.count <= Panel::kWidest) {
      Place& place = places_[step.instruction.slot];
      return {place.panel.row(first, step.element_size, run->stride, range.count, place.rows_left),
              false};
    }
  }
  gather(tile, base, step.element_size, step.access->layout, range);
  return {tile, false};
}

Operand Interpreter::load_displaced(const Step& step, Range range) {
  std::byte* tile = tile_of(step);
  const auto [data, is_uniform] = values_[step.instruction.operands[0]];
  const auto* displacements = reinterpret_cast<const int64_t*>(data);
  if (!is_uniform) {
    gather_displaced(tile, base_of(step), step.element_size, *step.access, range, displacements);
    return {tile, false};
  }
  if (is_within(*displacements, step.access->span)) {
    return load(step, base_of(step) + *displacements * step.element_size, range);
  }
  std::memset(tile, 0, kBlock * step.element_size);
  return {tile, true};
}

Operand Interpreter::index(const Step& step, Range range) {
  auto* tile = reinterpret_cast<int64_t*>(tile_of(step));
  const auto run = locate(step, range);
  const bool is_uniform = run && run->stride == 0;
  if (run) {
    tile_kernels().count(tile, step.access->offset + run->offset, run->stride,
                         is_uniform ? 1 : blocks_in(range.count));
  } else {
    gather_offsets(tile, step.access->offset, step.access->layout, range);
  }
  return {tile_of(step), is_uniform};
}

EXT_INLINE void Interpreter::compute(const Step& step, Range range) {
  std::byte* out = tile_of(step);
  if (step.direct_store != Schedule::kNone && range.count % kBlock == 0) {
    const Step& store = schedule_.steps_[step.direct_store];
    if (const auto run = locate(store, range); run && run->stride == 1) {
      out = base_of(store) + run->offset * store.element_size;
    }
  }
  values_[step.source] = {out, false};
  step.loop(out, values_.data(), step.plan, blocks_in(range.count), next_.data());
}

GeneratedLoop::Call Interpreter::call_of(const GeneratedLoop& loop, int64_t ahead,
                                         const Partials* totals) {
  using Kind = GeneratedLoop::Link::Kind;
  for (size_t i = 0; i < loop.links.size(); ++i) {
    const auto [kind, source, element_size] = loop.links[i];
    ports_[i] = loop.ports[i];
    if (kind == Kind::Offsets) {
      starts_[i] = bound_.program.accesses[source].offset;
    } else if (kind == Kind::Tile) {
      starts_[i] = reinterpret_cast<intptr_t>(values_[source].data);
      ports_[i].step = values_[source].is_uniform ? 0 : -1;
    } else {
      starts_[i] = reinterpret_cast<intptr_t>(kind == Kind::Memory ? places_[source].base
                                                                   : totals[source].values);
    }
  }
  return {ports_.data(), starts_.data(), ahead + schedule_.lead_, bound_.program.constants.data(),
          bound_.bindings.faults};
}

void Interpreter::store(const Step& step, Range range) {
  const ValueId value = step.instruction.operands[0];
  if (const auto run = locate(step, range); run && run->stride == 1) {
    std::byte* first = base_of(step) + run->offset * step.element_size;
    if (values_[value].data == first) {
      return;
    }
    if (range.count % kBlock == 0) {
      step.loop(first, values_.data(), step.plan, range.count / kBlock, next_.data());
      return;
    }
  }
  scatter(base_of(step), operand_of(step, 0, range.count), step.element_size, step.access->layout,
          range);
}

void Interpreter::raise(const Step& step, int count) {
  const Operand conditions = values_[step.instruction.operands[0]];
  if (const void* found = std::memchr(conditions.data, 1, conditions.is_uniform ? 1 : count)) {
    const auto* numbers = reinterpret_cast<const int64_t*>(operand_of(step, 1, count));
    int64_t none = 0;  // the first one stays
    std::atomic_ref(bound_.bindings.faults[bound_.program.constants[step.instruction.slot]])
        .compare_exchange_strong(none,
                                 numbers[static_cast<const std::byte*>(found) - conditions.data]);
  }
}

}  // namespace ext::host
