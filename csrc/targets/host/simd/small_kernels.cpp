// One instruction set's loops for batches of small problems.
#include "targets/host/simd/small_kernels.h"

#include "targets/host/simd/small_lanes.h"

namespace ext::host::EXT_ISA {
namespace {

using math::kSmallOrder;

// The common sizes are compiled as constants, which unrolls their loops.
template <class T, class Problems, void (*kKernel)(const PackLanes<T>&, const Problems&, int),
          int... kCommon>
void across_batch(const Problems& given, int size, int64_t begin, int64_t end) {
  const Problems problems = given;  // which no store can change
  for (; begin < end; begin += Pack<T>::kLanes) {
    const PackLanes<T> lanes(begin, end);
    if (!((size == kCommon && (kKernel(lanes, problems, kCommon), true)) || ...)) {
      kKernel(lanes, problems, size);
    }
  }
}

template <class T>
EXT_INLINE void solve_all_sides(const PackLanes<T>& lanes, const math::SmallProblems& problems,
                                int order) {
  math::small_solve<kSmallOrder>(lanes, problems, order, 0, problems.columns);
}

template <class T>
void multiply_across_batch(const SmallProducts& products, void* sums, int64_t begin, int64_t end) {
  const auto& [left, right, rows, columns, depth, batch] = products;
  for (int64_t first = begin; first < end; first += Pack<T>::kLanes) {
    Pack<T> a[kSmallOrder * kSmallOrder];
    Pack<T> b[kSmallOrder * kSmallOrder];
    Pack<T> c[kSmallOrder * kSmallOrder];
    const PackLanes<T> lanes(first, end);
    lanes.load(a, left, rows, 0, depth);
    lanes.load(b, right, depth, 0, columns);
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) {
        Pack<T> sum = 0;
        for (int k = 0; k < depth; ++k) {
          sum = sum + a[i + k * rows] * b[k + j * depth];
        }
        c[i * columns + j] = sum;
      }
    }
    PackLanes<T>(first - begin, end - begin).store(sums, rows * columns, 0, c, rows * columns);
  }
}

// A row of the product is a sum of multiples of the right factor's rows. Those are read as whole
// vectors, and each row of sums overwrites what the one before has spilt.
template <class T, int kWidth, int kDepth>
void multiply_by_rows(const SmallProducts& products, T* __restrict sums, int64_t begin,
                      int64_t end) {
  using Row [[gnu::vector_size(kWidth * sizeof(T))]] = T;
  const auto [left, right, rows, columns, depth, batch] = products;
  for (; begin < end; ++begin) {
    const T* a = static_cast<const T*>(left.data) + begin * left.batch_stride;
    const T* const b = static_cast<const T*>(right.data) + begin * right.batch_stride;
    Row terms[kDepth];
    unrolled<kDepth>([&](auto k) EXT_INLINE_LAMBDA {
      __builtin_memcpy(&terms[k], b + k * right.row_stride, sizeof(Row));
    });
    for (int i = 0; i < rows; ++i, a += left.row_stride, sums += columns) {
      Row sum{};
      unrolled<kDepth>([&](auto k)
                           EXT_INLINE_LAMBDA { sum += a[k * left.column_stride] * terms[k]; });
      __builtin_memcpy(sums, &sum, sizeof(Row));
    }
  }
}

template <class T>
void multiply_small(const SmallProducts& products, void* sums, int64_t begin, int64_t end) {
  const auto& [left, right, rows, columns, depth, batch] = products;
  T* rest = static_cast<T*>(sums);
  // Less than a row is read beyond each matrix, which is within the next. So the batch's last
  // one is left.
  if (columns > 2 && right.column_stride == 1 && right.batch_stride >= columns) {
    const int64_t until = end < batch ? end : batch - 1;
    with_count<kSmallOrder>(depth, [&](auto count) {
      (products.columns <= 4 ? multiply_by_rows<T, 4, count>
                             : multiply_by_rows<T, 8, count>)(products, rest, begin, until);
    });
    rest += (until - begin) * rows * columns;
    begin = until;
  }
  multiply_across_batch<T>(products, rest, begin, end);
}

template <class T>
constexpr SmallLoops kSmallLoops{
    Pack<T>::kLanes,
    across_batch<T, math::SmallProblems, math::small_lu<PackLanes<T>>, 3, 4>,
    across_batch<T, math::SmallProblems, solve_all_sides<T>, 3, 4>,
    across_batch<T, math::SmallProblems, math::small_cholesky<PackLanes<T>>>,
    across_batch<T, math::SmallProblems, math::small_eigh<PackLanes<T>>>,
    across_batch<T, math::ShortSignals, math::short_fourier<PackLanes<T>>>,
    multiply_small<T>};

}  // namespace

const SmallKernels kSmallKernels{kSmallLoops<float>, kSmallLoops<double>};

}  // namespace ext::host::EXT_ISA
