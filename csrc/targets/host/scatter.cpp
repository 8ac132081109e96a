// One thread applies all that meets at an element, in order.
#include <cstring>

#include "targets/host/dispatch.h"
#include "targets/host/interpreter.h"
#include "targets/host/kernel_kinds.h"
#include "targets/host/sweep.h"

namespace ext::host {
namespace {

using ScatterLoop = void (*)(std::byte* base, const Access& access, Range range,
                             const std::byte* values, const int64_t* displacements);

template <class Reducer, class T>
void scatter_loop(std::byte* base, const Access& access, Range range, const std::byte* values,
                  const int64_t* displacements) {
  const auto* from = reinterpret_cast<const T*>(values);
  for_each_row(access.layout, range,
               [=, span = access.span](int done, int64_t offset, int64_t stride, int count) {
                 T* row = reinterpret_cast<T*>(base) + offset;
                 T ignored{};
#pragma GCC unroll 4
                 for (int i = done; i < done + count; ++i, row += stride) {
                   // Without a branch, which a mask's skipped elements would defeat.
                   T* const choices[] = {&ignored, row + displacements[i]};
                   T& element = *choices[is_within(displacements[i], span)];
                   element = Reducer::apply(element, from[i]);
                 }
               });
}

ScatterLoop find_loop(std::optional<Reducer> reducer, DType dtype) {
  return with_type(is_half(dtype) ? DType::UInt16 : dtype, [&]<class T>(T) -> ScatterLoop {
    if (!reducer) {
      return scatter_loop<math::Replace, T>;
    }
    return with_reducer(*reducer, []<class Reducer>(Reducer) -> ScatterLoop {
      if constexpr (math::DefinedFor<Reducer, T> && !math::kSame<Reducer, math::LogSumExp>) {
        return scatter_loop<Reducer, T>;
      } else {
        return nullptr;
      }
    });
  });
}

}  // namespace

void run_scatter(const Program& body, const Scatter& scatter, const Bindings& bindings) {
  const Access& access = body.accesses[scatter.slot];
  const int element_size = size_of(access.dtype);
  std::byte* const base = bindings.address(access);
  const Sweep sweep(scatter);
  const Schedule schedule(body, bindings, sweep.tile(), {scatter.value, scatter.displacement});
  const ScatterLoop loop = find_loop(scatter.reducer, access.dtype);
  const auto merge =
      scatter.reducer ? tile_kernels().reduce(*scatter.reducer, access.dtype).merge : nullptr;

  const auto apply = [&](Range range, const std::byte* values, Operand displacement) {
    const auto* displacements = reinterpret_cast<const int64_t*>(displacement.data);
    if (!displacement.is_uniform) {
      loop(base, access, range, values, displacements);
      return;
    }
    if (const auto run = as_run(access.layout, range); run && run->stride == 1) {
      if (is_within(*displacements, access.span)) {
        std::byte* row = base + (run->offset + *displacements) * element_size;
        merge != nullptr
            ? merge({row, nullptr}, {const_cast<std::byte*>(values), nullptr}, range.count)
            : void(std::memcpy(row, values, range.count * element_size));
      }
      return;
    }
    int64_t repeated[kTile];
    std::fill_n(repeated, range.count, *displacements);
    loop(base, access, range, values, repeated);
  };
  parallel_for(sweep.units(), sweep.unit_size() * (schedule.cost() + 4),
               [&](int64_t begin, int64_t end) {
                 Interpreter interpreter(schedule);
                 sweep.walk(begin, end, [&](const Stretch& stretch) {
                   interpreter.run(stretch.range, stretch.next);
                   apply(stretch.range, interpreter.elements_of(scatter.value, stretch.range.count),
                         interpreter.operand(scatter.displacement));
                 });
               });
}

}  // namespace ext::host
