// Chooses how a scatter finds the entries that meet, and launches its generated code.
#include <bit>

#include "targets/cuda/kernels/kernel_kinds.h"
#include "targets/ir/scratch_parts.h"

namespace ext::cuda {
namespace {

class Scattering {
 public:
  Scattering(const BoundKernel& bound, const Scatter& scatter)
      : bound_(bound), scatter_(scatter), parts_(bound.bindings.scratch) {
    if (step_ == ScatterStep::Claim) {
      memory_ = parts_.take(claim_bytes());
    } else if (step_ == ScatterStep::Segments) {
      memory_ = parts_.take(sorting().scratch_bytes());
      int64_t items = slabs_.length;
      for (std::byte*& totals : totals_) {
        items = ceil_div(items, kPiece);
        totals = parts_.take(lanes_ * items * size_of(access_.dtype));
      }
    }
  }

  size_t scratch_bytes() const { return parts_.bytes(); }

  void run(Queue& queue) const {
    if (step_ == ScatterStep::Claim) {
      keep_last(queue);
    } else if (step_ == ScatterStep::Segments) {
      combine_segments(queue);
    } else {
      start(queue, step_,
            step_ == ScatterStep::Lanes   ? 1
            : step_ == ScatterStep::Warps ? 32
                                          : slabs_.length);
    }
  }

 private:
  // A thread or a warp for each lane needs no scratch, but must fill the GPU or end soon.
  ScatterStep choose_step() const {
    using enum ScatterStep;
    constexpr int64_t kEnoughThreads = 1 << 17;
    constexpr int64_t kShort = 16;  // steps
    constexpr int64_t kClaimsForAnEntry = 16;
    const DType dtype = access_.dtype;
    if (scatter_.reducer == Reducer::Sum && !is_floating(dtype) && !is_complex(dtype) &&
        size_of(dtype) >= 4) {
      return Atomic;
    }
    // A small scatter has time for some steps, and none for a sort's launches.
    const int64_t steps = bound_.kernel->numel < (1 << 20) ? 4 * kShort : kShort;
    if (slabs_.length <= kShort || (slabs_.inner >= 8 && lanes_ >= kEnoughThreads) ||
        (slabs_.inner >= 32 && slabs_.length <= steps)) {
      return Lanes;
    }
    const bool moves_rows = scatter_.is_shared && slabs_.inner >= 8;
    if (!moves_rows && (slabs_.length <= 32 * steps || 32 * lanes_ >= kEnoughThreads)) {
      return Warps;
    }
    const bool is_dense =
        reach_.highest - reach_.lowest < kClaimsForAnEntry * rows_ * slabs_.length;
    if (!scatter_.reducer && is_dense && slabs_.length <= UINT32_MAX) {
      return Claim;
    }
    // Segments have more threads than there are positions. Only many lanes can make that too many.
    const int64_t threads = lanes_ * (slabs_.length + ceil_div(slabs_.length, kPiece));
    return bound_.bindings.wide_indices || threads <= INT32_MAX - kThreads ? Segments : Lanes;
  }

  size_t claim_bytes() const { return (reach_.highest - reach_.lowest + 1) * sizeof(uint32_t); }

  // By displacement, with one more key for those outside the span.
  Sorting sorting() const {
    const auto bits = static_cast<int64_t>(std::bit_width<uint64_t>(access_.span + 1));
    return {{bits, rows_, slabs_.length, 0, slabs_.length},
            bound_.bindings.wide_indices ? DType::UInt64 : DType::UInt32};
  }

  void keep_last(Queue& queue) const {
    queue.clear(memory_, claim_bytes());
    const ScatterTables tables{
        .ranks = reinterpret_cast<uint32_t*>(memory_),
        .origin = bound_.bindings.address(access_) + reach_.lowest * size_of(access_.dtype)};
    start(queue, ScatterStep::Claim, slabs_.length, tables);
    start(queue, ScatterStep::Winners, slabs_.length, tables);
  }

  void combine_segments(Queue& queue) const {
    const Sorting sort = sorting();
    const Sorting::Rows keys{sort.room_for_input(memory_).keys};
    start(queue, ScatterStep::Keys, slabs_.length, {.keys = keys.keys});
    const Sorting::Rows sorted = sort.run(queue, keys, memory_);
    for (int64_t spacing = 1, level = 0; spacing < slabs_.length; spacing *= kPiece, ++level) {
      const int64_t items = ceil_div(slabs_.length, spacing);
      start(queue, ScatterStep::Segments, items + ceil_div(items, kPiece),
            {.keys = sorted.keys,
             .ranks = sorted.positions,
             .spacing = spacing,
             .items = items,
             .parts = totals_[1 - level % 2],
             .next_parts = totals_[level % 2]});
    }
  }

  void start(Queue& queue, ScatterStep step, int64_t turns, ScatterTables tables = {}) const {
    const auto& [kernel, bindings] = bound_;
    const bool has_one_lane =
        scatter_.is_shared && (step == ScatterStep::Keys || step == ScatterStep::Claim);
    tables.is_shared = scatter_.is_shared ? 1 : 0;
    tables.all_inner = slabs_.inner;
    const ScatterPass pass{
        step, has_one_lane ? Slabs{1, turns, 1} : Slabs{slabs_.outer, turns, slabs_.inner},
        slabs_.length, tables};
    queue.start_generated({{&bound_, 1}},
                          scatter_launch(*kernel, pass, variant_for(*kernel, bindings), bindings));
  }

  const BoundKernel& bound_;
  const Scatter& scatter_;
  const Slabs slabs_ = scatter_.slabs;
  const Access& access_ = bound_.kernel->body.accesses[scatter_.slot];
  const int64_t lanes_ = slabs_.outer * slabs_.inner;
  // Where all lanes are displaced alike, the tables of the first serve them all.
  const int64_t rows_ = scatter_.is_shared ? 1 : lanes_;
  const Reach reach_ = scatter_.is_shared ? Reach{0, access_.span} : access_.reach();
  const ScatterStep step_ = choose_step();
  ScratchParts parts_;
  std::byte* memory_ = nullptr;
  std::array<std::byte*, 2> totals_{};  // of the pieces, for every other level
};

}  // namespace

size_t scratch_bytes_for(const BoundKernel& bound, const Scatter& scatter) {
  return Scattering(bound, scatter).scratch_bytes();
}

void run(Queue& queue, const BoundKernel& bound, const Scatter& scatter) {
  Scattering(bound, scatter).run(queue);
}

}  // namespace ext::cuda
