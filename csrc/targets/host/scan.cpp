// Each lane is combined from its start to its end, as CPU does, so the two give the same bits.
#include "targets/host/dispatch.h"
#include "targets/host/interpreter.h"
#include "targets/host/kernel_kinds.h"
#include "targets/host/sweep.h"

namespace ext::host {
namespace {

// `carried` holds each lane's result from one stretch to the next.
using ScanLoop = void (*)(TileOfPartials& out, TileOfPartials& carried, const std::byte* values,
                          const Stretch& stretch);

template <class Reducer, class T>
void scan_loop(TileOfPartials& out, TileOfPartials& carried, const std::byte* values,
               const Stretch& stretch) {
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
  for (int slab = 0, at = 0; slab < slabs; ++slab) {
    if (first_row == 0) {
      std::fill_n(totals, width, Reducer::template identity<Running>());
    }
    if (width == 1) {
      Running total = totals[0];
      int64_t index = carried.indices[0];
#pragma GCC unroll 4
      for (int row = 0; row < rows; ++row) {
        advance(total, index, first_row + row, at++);
      }
      totals[0] = total;
      carried.indices[0] = index;
      continue;
    }
    for (int row = 0; row < rows; ++row) {
      for (int lane = 0; lane < width; ++lane) {
        advance(totals[lane], carried.indices[lane], first_row + row, at++);
      }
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

void run_scan(const Program& body, const Reduction& scan, const Bindings& bindings) {
  const Sweep sweep(scan);
  const Schedule before(body, bindings, sweep.tile(), {scan.value});
  const Schedule after(scan.finish, bindings, sweep.tile());
  const ScanLoop loop = find_loop(scan.reducer, body.code[scan.value].dtype);
  parallel_for(
      sweep.units(), sweep.unit_size() * (before.cost() + 4), [&](int64_t begin, int64_t end) {
        Interpreter values(before);
        Interpreter finish(after);
        TileOfPartials results;
        TileOfPartials carried;
        sweep.walk(begin, end, [&](const Stretch& stretch) {
          values.run(stretch.range, stretch.next);
          loop(results, carried, values.elements_of(scan.value, stretch.range.count), stretch);
          finish.run(stretch.range, stretch.next, {results.values, results.indices});
        });
      });
}

}  // namespace ext::host
