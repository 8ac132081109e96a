// One thread applies all that meets at an element, in order.
#include <cstring>

#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/kernels/sweep.h"
#include "targets/host/simd/dispatch.h"
#include "targets/host/tiles/interpreter.h"

namespace ext::host {
namespace {

constexpr int kLoopCost = 8;

using ScatterLoop = void (*)(std::byte* base, const Access& access, Range range,
                             const std::byte* values, const int64_t* displacements,
                             Prefetcher ahead);

// `kSkipsOften`: a mask decides which elements are skipped, and would defeat a branch.
template <class Reducer, class T, bool kSkipsOften = false>
[[gnu::flatten]] void scatter_loop(std::byte* base, const Access& access, Range range,
                                   const std::byte* values, const int64_t* displacements,
                                   Prefetcher ahead) {
  const auto* from = reinterpret_cast<const T*>(values);
  const int64_t span = access.span;
  const bool looks_ahead = !kSkipsOften && is_far_flung(access);
  for_each_row(access.layout, range, [&](int done, int64_t offset, int64_t stride, int count) {
    T* row = reinterpret_cast<T*>(base) + offset;
    T ignored{};
    for (int first = done; first < done + count; first += kBlock) {
      const int end = std::min(done + count, first + kBlock);
      ahead.next_block();
      for (int i = first; looks_ahead && i < end; ++i) {
        __builtin_prefetch(row + (i - first) * stride + displacements[i], 1);
      }
#pragma GCC unroll 4
      for (int i = first; i < end; ++i, row += stride) {
        if constexpr (kSkipsOften) {
          const std::array choices{&ignored, row + displacements[i]};
          *choices[is_within(displacements[i], span)] = from[i];
        } else if (is_within(displacements[i], span)) [[likely]] {
          row[displacements[i]] = Reducer::apply(row[displacements[i]], from[i]);
        }
      }
    }
  });
}

ScatterLoop find_loop(const Scatter& scatter, DType dtype) {
  return with_type(is_half(dtype) ? DType::UInt16 : dtype, [&]<class T>(T) -> ScatterLoop {
    if (!scatter.reducer) {
      return scatter.slabs.length == 1 ? scatter_loop<math::Replace, T, true>
                                       : scatter_loop<math::Replace, T>;
    }
    return with_reducer(*scatter.reducer, []<class Reducer>(Reducer) -> ScatterLoop {
      if constexpr (math::DefinedFor<Reducer, T> && !math::kSame<Reducer, math::LogSumExp>) {
        return scatter_loop<Reducer, T>;
      } else {
        return nullptr;
      }
    });
  });
}

}  // namespace

void run(const BoundKernel& bound, const Scatter& scatter) {
  const Program& body = bound.kernel->body;
  const Bindings& bindings = bound.bindings;
  const Access& access = body.accesses[scatter.slot];
  const int element_size = size_of(access.dtype);
  std::byte* const base = bindings.address(access);
  const Sweep sweep(scatter.slabs, /*wide_strips=*/true);
  const BoundSchedule schedule(body, bindings,
                               {sweep.tile(), {scatter.value, scatter.displacement}, kLoopCost});
  const ScatterLoop loop = find_loop(scatter, access.dtype);
  const auto absorb =
      scatter.reducer ? tile_kernels().reduce(*scatter.reducer, access.dtype).absorb : nullptr;

  constexpr int64_t kWorthAVector = 8;
  const auto& dims = access.layout.dims();
  const bool moves_whole_rows = scatter.is_shared && dims.size() > 1 && dims[0].stride == 1 &&
                                dims[0].size >= kWorthAVector &&
                                scatter.slabs.inner % dims[0].size == 0;
  const auto apply_row = [&](int64_t offset, int64_t displacement, const std::byte* values,
                             int count, const Prefetcher& ahead) {
    if (is_within(displacement, access.span)) {
      std::byte* row = base + (offset + displacement) * element_size;
      absorb != nullptr ? absorb({row, nullptr}, values, 0, count, ahead)
                        : void(std::memcpy(row, values, count * element_size));
    }
  };
  const auto apply = [&](Range range, const std::byte* values, Operand displacement,
                         const Prefetcher& ahead) {
    const auto* displacements = reinterpret_cast<const int64_t*>(displacement.data);
    if (moves_whole_rows && !displacement.is_uniform) {
      for_each_row(access.layout, range, [&](int done, int64_t offset, int64_t, int count) {
        if (const int later = done + 4 * count; later < range.count) {
          __builtin_prefetch(base + (offset + displacements[later]) * element_size, 1);
        }
        apply_row(offset, displacements[done], values + done * element_size, count, {{}, nullptr});
      });
      return;
    }
    if (!displacement.is_uniform) {
      loop(base, access, range, values, displacements, ahead);
      return;
    }
    if (const auto run = as_run(access.layout, range); run && run->stride == 1) {
      apply_row(run->offset, *displacements, values, range.count, ahead);
      return;
    }
    int64_t repeated[kTile];
    std::fill_n(repeated, range.count, *displacements);
    loop(base, access, range, values, repeated, ahead);
  };
  parallel_for(sweep.units(), sweep.unit_size() * (schedule->cost() + kLoopCost),
               [&](int64_t begin, int64_t end) {
                 Interpreter interpreter(schedule);
                 sweep.walk(begin, end, [&](const Stretch& stretch) {
                   interpreter.run(stretch.range, stretch.next);
                   apply(stretch.range, interpreter.elements_of(scatter.value, stretch.range.count),
                         interpreter.operand(scatter.displacement), interpreter.callers_share());
                 });
               });
}

}  // namespace ext::host
