// Which arrays a schedule prefetches, and in which of its loops; and which it writes around the
// caches.
#include <algorithm>

#include "targets/host/tiles/schedule.h"
#include "targets/host/tiles/strided.h"

namespace ext::host {
namespace {

// Smaller arrays are likely to be in a cache already.
constexpr int64_t kPrefetchAbove = 1 << 20;
// In elements: what was read so much earlier is still in a cache.
constexpr int64_t kNear = 1 << 16;

bool is_streamed(const Access& access) {
  const auto& dims = access.layout.dims();
  return access.layout.numel() * size_of(access.dtype) > kPrefetchAbove && dims[0].stride == 1 &&
         dims[0].size >= kTile / 2 && std::ranges::count(dims, 0, &Dim::stride) == 0;
}

// On a Zen 3 they take a third off a loop that waits for memory. One core of a Xeon is known to
// write more slowly with them.
bool gains_from_streaming_stores() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") != 0;
#else
  return false;
#endif
}

// No cache holds so much, so reading it first would only double the traffic.
bool is_worth_writing_around(const Program& program, const Access& access,
                             const Bindings& bindings) {
  constexpr int64_t kBeyondCaches = 24 << 20;
  const auto shares_its_memory = [&](const Access& other) {
    return &other != &access && other.buffer != Access::kNoBuffer &&
           bindings.memory[other.buffer] == bindings.memory[access.buffer];
  };
  const auto has_short_rows = [](const Access& other) {
    const auto& dims = other.layout.dims();
    return dims.size() > 1 && dims[0].size < kTile && dims[0].size % kBlock != 0;
  };
  return gains_from_streaming_stores() && access.layout.is_contiguous() &&
         access.layout.numel() * size_of(access.dtype) >= kBeyondCaches &&
         reinterpret_cast<uintptr_t>(bindings.address(access)) % 64 == 0 &&
         std::ranges::none_of(program.accesses, shares_its_memory) &&
         std::ranges::none_of(program.accesses, has_short_rows);
}

}  // namespace

// Of several views of one array, as in a stencil or an update in place, the foremost is enough.
void Schedule::choose_streams(int64_t lead) {
  for (const ValueId id : order_) {
    const Step& step = steps_[id];
    const Op op = step.instruction.op;
    if ((op != Op::Load && op != Op::Store) || step.is_local || !is_streamed(*step.access)) {
      continue;
    }
    auto* twin = std::ranges::find_if(streams_, [&](const Stream& stream) {
      const Access& other = program_.accesses[stream.slot];
      return other.buffer == step.access->buffer && other.layout == step.access->layout &&
             std::abs(other.offset - step.access->offset) < kNear;
    });
    if (twin == streams_.end()) {
      streams_.push_back({step.instruction.slot, op == Op::Load ? lead : 0});
    } else if (program_.accesses[twin->slot].offset < step.access->offset) {
      twin->slot = step.instruction.slot;
    }
  }
}

// Where no precompiled loop takes time, a generated one asks for its own arrays as it goes.
// Between such loops, streaming stores would come in bursts that stall.
void Schedule::leave_streams_to_loops(const Bindings& bindings, bool is_read_back) {
  if (std::ranges::any_of(steps_, [](const Step& step) {
        return step.instruction.op >= Op::Cast && step.loop != nullptr && !step.is_lasting();
      })) {
    return;
  }
  for (Step& step : steps_) {
    auto* stream = std::ranges::find(streams_, step.instruction.slot, &Stream::slot);
    if (step.is_in_loop && step.access != nullptr && stream != streams_.end()) {
      const bool goes_around = step.instruction.op == Op::Store && !is_read_back &&
                               is_worth_writing_around(program_, *step.access, bindings);
      step.dense_pattern = goes_around ? Pattern::Streamed : Pattern::Prefetched;
      writes_around_caches_ |= goes_around;
      streams_.erase(stream);
    }
  }
}

// Each loop takes a share in proportion to its time.
void Schedule::share_out_prefetches(int tile, int callers_cost) {
  if (streams_.empty()) {
    return;
  }
  const int blocks = blocks_in(tile);
  for (int block = 0; block < blocks; ++block) {
    for (int stream = 0; stream < std::ssize(streams_); ++stream) {
      const int block_bytes = kBlock * size_of(program_.accesses[streams_[stream].slot].dtype);
      for (int byte = block * block_bytes;
           byte < (block + 1) * block_bytes && byte % TilePiece::kBytes == 0;
           byte += TilePiece::kBytes) {
        tile_pieces_.push_back({stream, byte});
      }
    }
  }

  c10::SmallVector<std::pair<Prefetch*, int>, 24> loops;
  int total_cost = 0;
  for (const ValueId id : order_) {
    Step& step = steps_[id];
    const Op op = step.instruction.op;
    const bool is_done_by_producer =
        op == Op::Store && steps_[step.instruction.operands[0]].direct_store == id;
    if (step.loop != nullptr && !step.is_lasting() && !is_done_by_producer) {
      loops.emplace_back(&step.plan.share, total_cost += cost_of(op));
    }
  }
  if (callers_cost > 0) {
    loops.emplace_back(&callers_share_, total_cost += callers_cost);
  }
  const TilePiece* piece = tile_pieces_.data();
  for (const auto& [share, cost_so_far] : loops) {
    const TilePiece* end = tile_pieces_.data() + tile_pieces_.size() * cost_so_far / total_cost;
    *share = {piece, end, static_cast<int>((end - piece + blocks - 1) / blocks)};
    piece = end;
  }
}

}  // namespace ext::host
