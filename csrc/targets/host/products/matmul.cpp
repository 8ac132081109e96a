#include "targets/host/products/matmul.h"

#include "targets/host/products/nibble_matrix.h"
#include "targets/host/products/patches.h"
#include "targets/host/products/workspace.h"
#include "targets/host/simd/small_kernels.h"
#include "targets/ir/small_batches.h"

namespace ext::host {
namespace {

// The time goes into reading the large factor, which is the right one.
template <class T>
void multiply_few_rows(const BoundKernel& bound, const Multiplication<T>& product,
                       const auto& large) {
  constexpr int kFew = ProductLoops<T>::kFewRows;
  constexpr int kDepth = 4096;
  constexpr int kWidest = 4096;
  const auto& [left, right, batch, depth, placement] = product;
  // A thread should read long stretches of memory.
  const int64_t parts = ceil_div(thread_count(), batch) * (right.rows_are_lines ? 8 : 1);
  const int64_t across = round_up(ceil_div(right.lines, kWidest), parts);
  const int64_t width = round_up(ceil_div(right.lines, across), kBlock);
  const int64_t strips = ceil_div(right.lines, width);
  for_each_item<T>(
      bound, placement, width, batch * strips, std::min(width, right.lines) * depth,
      kFew * (kDepth + kWidest + 2 * kBlock), [&](Outlet<T>& outlet, T* memory, int64_t item) {
        const auto [matrix, strip] = divide(item, strips);
        const Range rows{0, static_cast<int>(product.left.lines)};
        const Range columns = range_within(product.right.lines, strip * width, width);
        const Rows<T> x{memory, kDepth + kBlock};
        const Rows<T> sums{memory + kFew * x.stride, width};
        std::fill_n(sums.data, rows.count * width, 0);
        Reader<T> reader(product.left.matrix);
        for (int64_t first = 0; first < product.depth; first += kDepth) {
          const Range steps = range_within(product.depth, first, kDepth);
          product.left.copy(reader, x, product.left.block(matrix, rows, steps), /*by_lines=*/true);
          large.add_product(sums, {x.data, x.stride}, rows.count,
                            product.right.block(matrix, columns, steps),
                            product.right.rows_are_lines);
        }
        outlet.write(matrix, rows, columns, {sums.data, sums.stride});
      });
}

// No more terms than this in a whole matrix are quicker without packing.
constexpr int64_t kTinyTerms = 128;

template <class T>
void multiply_tiny(const BoundKernel& bound, const Product& product) {
  const int64_t size = product.rows * product.columns;
  const int64_t at_once = kTile / size;
  const Placement in_order{Layout::of({{ceil_div(product.batch, at_once), at_once * size}}), 0};
  for_each_item<T>(bound, in_order, at_once * size, ceil_div(product.batch, at_once),
                   8 * kTile * product.depth, kTile, [&](Outlet<T>& outlet, T* sums, int64_t item) {
                     const Array& left = bound.kernel->arrays[Product::kLeft];
                     const Array& right = bound.kernel->arrays[Product::kRight];
                     T* next = sums;
                     for (int64_t matrix = item * at_once;
                          matrix < std::min(product.batch, (item + 1) * at_once); ++matrix) {
                       const T* a = reinterpret_cast<const T*>(bound.address_of(Product::kLeft)) +
                                    offset_of(left.access.layout, matrix);
                       const T* b = reinterpret_cast<const T*>(bound.address_of(Product::kRight)) +
                                    offset_of(right.access.layout, matrix);
                       for (int64_t row = 0; row < product.rows; ++row, a += left.row_stride) {
                         for (int64_t column = 0; column < product.columns; ++column) {
                           T sum = 0;
                           for (int64_t step = 0; step < product.depth; ++step) {
                             sum += a[step * left.column_stride] *
                                    b[step * right.row_stride + column * right.column_stride];
                           }
                           *next++ = sum;
                         }
                       }
                     }
                     outlet.write(item, {0, 1}, {0, static_cast<int>(next - sums)}, {sums, 0});
                   });
}

// With a matrix in each lane.
template <class T>
void multiply_small_batch(const BoundKernel& bound, const Product& product) {
  const SmallLoops& loops = sizeof(T) == 4 ? small_kernels().floats : small_kernels().doubles;
  const SmallProducts products{
      strided_matrices(bound, Product::kLeft), strided_matrices(bound, Product::kRight),
      static_cast<int>(product.rows),          static_cast<int>(product.columns),
      static_cast<int>(product.depth),         product.batch};
  const int64_t size = product.rows * product.columns;
  const int64_t at_once = round_up(ceil_div(2 * kTile, size), kBlock);
  const int64_t items = ceil_div(product.batch, at_once);
  const Placement in_order{Layout::of({{items, at_once * size}}), 0};
  for_each_item<T>(
      bound, in_order, at_once * size, items, at_once * size * (product.depth + 4),
      at_once * size + kBlock, [&](Outlet<T>& outlet, T* sums, int64_t item) {
        const Range matrices = range_within(product.batch, item * at_once, at_once);
        loops.multiply(products, sums, matrices.begin, matrices.begin + matrices.count);
        outlet.write(item, {0, 1}, {0, static_cast<int>(matrices.count * size)}, {sums, 0});
      });
}

template <class T>
void multiply_as(const BoundKernel& bound, const Product& product) {
  const auto [batch, rows, columns, depth, allows_tf32, group_size] = product;
  const Array& left = bound.kernel->arrays[Product::kLeft];
  const Array& right = bound.kernel->arrays[Product::kRight];
  if (is_small_batch(*bound.kernel, product)) {
    multiply_small_batch<T>(bound, product);
    return;
  }
  if (rows * columns * depth <= kTinyTerms && size_of(left.access.dtype) == sizeof(T) &&
      left.access.dtype == right.access.dtype) {
    multiply_tiny<T>(bound, product);
    return;
  }
  // A contiguous vector counts as a line.
  const bool left_by_lines = left.column_stride == 1 && (depth > 1 || left.row_stride != 1);
  const bool right_by_lines = right.row_stride == 1 && (depth > 1 || right.column_stride != 1);
  const StoredMatrix<T> a(bound, Product::kLeft, !left_by_lines);
  const Factor<T> first{a, rows, left_by_lines};
  const Layout starts = Layout::of({{batch, rows * columns}});
  const auto multiply_by = [&](const auto& b, bool by_lines) {
    const Multiplication<T> whole{first,
                                  {b, product.columns, by_lines},
                                  product.batch,
                                  product.depth,
                                  {starts, product.columns}};
    product.rows <= ProductLoops<T>::kFewRows ? multiply_few_rows(bound, whole, b)
                                              : multiply_in_patches(bound, whole);
  };
  if constexpr (std::is_same_v<T, float>) {
    if (group_size > 0) {
      multiply_by(NibbleMatrix(bound, product), /*by_lines=*/true);
      return;
    }
  }
  const StoredMatrix<T> b(bound, Product::kRight, right_by_lines);
  if (columns == 1) {
    multiply_few_rows<T>(bound, {{b, columns, right_by_lines}, first, batch, depth, {starts, rows}},
                         a);
  } else {
    multiply_by(b, right_by_lines);
  }
}

}  // namespace

void multiply(const BoundKernel& bound, const Product& product) {
  with_sum_type(bound.kernel->arrays[Product::kLeft].access.dtype,
                [&]<class T>(T) { multiply_as<T>(bound, product); });
}

}  // namespace ext::host
