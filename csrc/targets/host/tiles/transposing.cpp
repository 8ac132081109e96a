#include "targets/host/tiles/transposing.h"

#include "targets/host/simd/product_kernels.h"

namespace ext::host {
namespace {

// Its loop only moves bits. It writes whole registers, so it returns how many columns it did.
template <class T>
int in_registers(const Transposing& work) {
  const ProductLoops<T>& loops = product_loops<T>();
  const int whole = work.columns - work.columns % loops.lanes;
  loops.transpose({reinterpret_cast<T*>(work.to), work.to_stride},
                  {reinterpret_cast<const T*>(work.from), work.from_stride}, whole, work.rows);
  return whole;
}

template <class T>
void one_by_one(const Transposing& work, int first_column) {
  auto* to = reinterpret_cast<T*>(work.to);
  const auto* from = reinterpret_cast<const T*>(work.from);
  // Outer and inner steps. The side whose rows lie far apart is walked along them.
  std::array counts{work.columns - first_column, work.rows};
  std::array<int64_t, 2> to_steps{1, work.to_stride};
  std::array<int64_t, 2> from_steps{work.from_stride, 1};
  to += first_column;
  from += first_column * work.from_stride;
  if (work.to_stride > work.from_stride) {
    std::ranges::reverse(counts);
    std::ranges::reverse(to_steps);
    std::ranges::reverse(from_steps);
  }
  for (int outer = 0; outer < counts[0]; ++outer, to += to_steps[0], from += from_steps[0]) {
    for (int inner = 0; inner < counts[1]; ++inner) {
      to[inner * to_steps[1]] = from[inner * from_steps[1]];
    }
  }
}

}  // namespace

void transpose(const Transposing& work, int element_size) {
  const int done = element_size == sizeof(float)    ? in_registers<float>(work)
                   : element_size == sizeof(double) ? in_registers<double>(work)
                                                    : 0;
  with_type_of_size(element_size, [&]<class T>(T) { one_by_one<T>(work, done); });
}

}  // namespace ext::host
