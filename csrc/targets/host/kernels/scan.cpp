// Each lane is combined from its start to its end, as on CPU.
#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/kernels/sweep.h"
#include "targets/host/simd/dispatch.h"
#include "targets/host/tiles/interpreter.h"

namespace ext::host {
namespace {

// `carried` holds each lane's result from one stretch to the next.
using ScanLoop = void (*)(TileOfPartials& out, TileOfPartials& carried, const std::byte* values,
                          const Stretch& stretch, Prefetcher reads, Prefetcher writes);

constexpr int kLoopCost = 8;
// Shorter ones are added one by one anyway.
constexpr int kShortLane = 4;

// Only one addition waits for the total. In double, the other order hardly ever shows.
EXT_INLINE void add_up_four(float* to, const float* from, double& total) {
  using Floats = float __attribute__((vector_size(16), aligned(4), may_alias));
  using Pair = double __attribute__((vector_size(16)));
  using Doubles = double __attribute__((vector_size(32)));
  const Doubles terms = __builtin_convertvector(*reinterpret_cast<const Floats*>(from), Doubles);
  const Pair first = Pair{terms[0], terms[1]} + Pair{0, terms[0]};
  const Pair second = Pair{terms[2], terms[3]} + Pair{0, terms[2]} + first[1];
  const Pair low = first + total;
  const Pair high = second + total;
  total = high[1];
  *reinterpret_cast<Floats*>(to) =
      __builtin_convertvector(Doubles{low[0], low[1], high[0], high[1]}, Floats);
}

template <class Reducer, class T>
[[gnu::flatten]] void scan_loop(TileOfPartials& out, TileOfPartials& carried,
                                const std::byte* values, const Stretch& stretch, Prefetcher reads,
                                Prefetcher writes) {
  using Running = math::Running<Reducer, T>::Type;
  const auto* from = reinterpret_cast<const T*>(values);
  auto* to = reinterpret_cast<T*>(out.values);
  auto* totals = reinterpret_cast<Running*>(carried.values);
  const auto [range, next, first_row, slabs, rows, width] = stretch;
  const auto advance = [&](Running& total, int64_t& index, int64_t row, int at) {
    if constexpr (math::Selecting<Reducer>) {
      const bool stays = Reducer::beats(total, from[at]);
      total = stays ? total : from[at];
      out.indices[at] = index = stays ? index : row;
    } else {
      total = Reducer::apply(total, Running(from[at]));
    }
    to[at] = T(total);
  };
  const auto in_blocks = [&](int count, auto visit) {
    for (int first = 0; first < count; first += kBlock) {
      reads.next_block();
      writes.next_block();
      visit(first, std::min(count, first + kBlock));
    }
  };
  if (width == 1 && slabs > 1 && rows < kShortLane) {
    in_blocks(slabs * rows, [](int, int) {});
    for (int at = 0; at < slabs * rows;) {
      auto total = Reducer::template identity<Running>();
      int64_t index = 0;
      for (int row = 0; row < rows; ++row) {
        advance(total, index, row, at++);
      }
    }
    return;
  }
  for (int slab = 0, at = 0; slab < slabs; ++slab) {
    if (first_row == 0) {
      std::fill_n(totals, width, Reducer::template identity<Running>());
    }
    if (width == 1) {
      Running total = totals[0];
      int64_t index = carried.indices[0];
      in_blocks(rows, [&](int row, int end) {
        if constexpr (math::kSame<Reducer, math::Sum> && math::kSame<T, float>) {
          for (; row + 4 <= end; row += 4, at += 4) {
            add_up_four(to + at, from + at, total);
          }
        }
#pragma GCC unroll 4
        for (; row < end; ++row) {
          advance(total, index, first_row + row, at++);
        }
      });
      totals[0] = total;
      carried.indices[0] = index;
      continue;
    }
    for (int row = 0; row < rows; ++row) {
      in_blocks(width, [&](int lane, int end) {
        for (; lane < end; ++lane) {
          advance(totals[lane], carried.indices[lane], first_row + row, at++);
        }
      });
    }
  }
}

ScanLoop find_loop(Reducer reducer, DType dtype) {
  return with_reducer(reducer, [&]<class Reducer>(Reducer) {
    return with_type(dtype, []<class T>(T) -> ScanLoop {
      if constexpr (math::DefinedFor<Reducer, T>) {
        return scan_loop<Reducer, T>;
      } else {
        return nullptr;
      }
    });
  });
}

}  // namespace

void run(const BoundKernel& bound, const Scan& scan) {
  const Program& body = bound.kernel->body;
  const Bindings& bindings = bound.bindings;
  const Fold& fold = scan.folds[0];
  const Sweep sweep(scan.slabs, /*wide_strips=*/false);
  const BoundSchedule before(body, bindings, {sweep.tile(), fold.value, kLoopCost});
  const BoundSchedule after(scan.finish, bindings, {sweep.tile(), {}, kLoopCost});
  const ScanLoop loop = find_loop(fold.reducer, body.code[fold.value].dtype);
  parallel_for(sweep.units(), sweep.unit_size() * (before->cost() + kLoopCost),
               [&](int64_t begin, int64_t end) {
                 Interpreter values(before);
                 Interpreter finish(after);
                 TileOfPartials results;
                 TileOfPartials carried;
                 sweep.walk(begin, end, [&](const Stretch& stretch) {
                   values.run(stretch.range, stretch.next);
                   loop(results, carried, values.elements_of(fold.value, stretch.range.count),
                        stretch, values.callers_share(), finish.callers_share());
                   const Partials running{results.values, results.indices};
                   finish.run(stretch.range, stretch.next, &running);
                 });
               });
}

}  // namespace ext::host
