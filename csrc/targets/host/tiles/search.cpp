#include "targets/host/tiles/search.h"

#include <bit>

#include "math/search.h"
#include "targets/host/simd/dispatch.h"
#include "targets/host/simd/tile_kernels.h"

namespace ext::host {
namespace {

// All searches take each step together, so that their loads overlap and nothing branches.
template <bool kRight, class T>
void search_in_step(int64_t* places, const T* base, const Access& rows, Range range,
                    const T* values) {
  const uint64_t last = rows.span;
  int64_t* starts = places;
  gather_offsets(starts, 0, rows.layout, range);
  math::Bisection<uint64_t> left[kTile];
  std::fill_n(left, range.count, math::Bisection<uint64_t>{0, last + 1});
  for (int step = std::bit_width(last + 1); step > 0; --step) {
    for (int i = 0; i < range.count; ++i) {
      const T element = (base + starts[i])[std::min(left[i].middle(), last)];
      left[i].halve(math::belongs_after<kRight>(element, values[i]));
    }
  }
  for (int i = 0; i < range.count; ++i) {
    places[i] = static_cast<int64_t>(left[i].first);
  }
}

}  // namespace

void search(int64_t* places, const std::byte* base, const Access& rows, Range range,
            const std::byte* values, bool right) {
  with_real_type(rows.dtype, [&]<class T>(T) {
    (right ? search_in_step<true, T>
           : search_in_step<false, T>)(places, reinterpret_cast<const T*>(base), rows, range,
                                       reinterpret_cast<const T*>(values));
  });
}

}  // namespace ext::host
