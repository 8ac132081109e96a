#include "targets/host/tiles/transposing.h"

#include "targets/host/simd/product_kernels.h"

namespace ext::host {
namespace {

template <class T>
void one_by_one(T* to, const T* from, int64_t stride, int rows, int columns, int first_column) {
  for (int column = first_column; column < columns; ++column) {
#pragma GCC unroll 4
    for (int row = 0; row < rows; ++row) {
      to[row * columns + column] = from[column * stride + row];
    }
  }
}

// Its loop only moves bits, and writes whole registers.
template <class T>
int in_registers(std::byte* to, const std::byte* from, int64_t stride, int rows, int columns) {
  const ProductLoops<T>& loops = product_loops<T>();
  const int whole = columns - columns % loops.lanes;
  loops.transpose({reinterpret_cast<T*>(to), columns}, {reinterpret_cast<const T*>(from), stride},
                  whole, rows);
  return whole;
}

}  // namespace

void transpose_columns(std::byte* to, const std::byte* from, int element_size, int64_t stride,
                       int rows, int columns) {
  const int done =
      element_size == sizeof(float)    ? in_registers<float>(to, from, stride, rows, columns)
      : element_size == sizeof(double) ? in_registers<double>(to, from, stride, rows, columns)
                                       : 0;
  with_type_of_size(element_size, [&]<class T>(T) {
    one_by_one(reinterpret_cast<T*>(to), reinterpret_cast<const T*>(from), stride, rows, columns,
               done);
  });
}

}  // namespace ext::host
