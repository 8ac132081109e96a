// The steps around cuSOLVER and cuBLAS, which work in place and by columns.
#pragma once

#include "math/small_matrices.h"
#include "targets/cuda/device/numbers.cuh"

namespace ext::cuda {

template <class T>
struct MoveArguments {
  Int64 threads;
  Divisor rows;
  Divisor columns;
  StridedMatrices from;
  T* to;  // dense
  MatrixMove how;
};

template <class T>
EXT_INLINE void move(const MoveArguments<T>& arguments) {
  Index matrix = thread_number();
  if (matrix >= arguments.threads) {
    return;
  }
  const auto& [threads, rows, columns, from, to, how] = arguments;
  const Index row = split_off(matrix, rows);
  const Index column = split_off(matrix, columns);
  const Index ordered = how.order != nullptr ? how.order[matrix * rows.size + row] : row;
  const bool is_mirrored = how.mirrors_lower != 0 && row < column;
  const Index from_row = is_mirrored ? column : how.undoes_order != 0 ? row : ordered;
  const Index from_column = is_mirrored ? row : column;
  const bool is_cleared = column >= how.cleared_from || (how.clears_upper != 0 && row < column) ||
                          (how.clears_lower != 0 && row > column);
  const T element = is_cleared
                        ? T(row == column ? 1 : 0)
                        : static_cast<const T*>(
                              from.data)[matrix * from.batch_stride + from_row * from.row_stride +
                                         from_column * from.column_stride];
  to[(matrix * columns.size + column) * rows.size + (how.undoes_order != 0 ? ordered : row)] =
      real_if(how.mirrors_lower != 0 && row == column,
              conjugate_if(is_mirrored || how.conjugates != 0, element));
}

struct PointerArguments {
  Int64 threads;
  Word first;
  Word step;
  Word* pointers;
};

EXT_INLINE void point(const PointerArguments& arguments) {
  if (const Index i = thread_number(); i < arguments.threads) {
    arguments.pointers[i] = arguments.first + i * arguments.step;
  }
}

struct OrderArguments {
  Int64 threads;
  Int64 rows;
  Int64 first_number;
  Int32* orders;
  const Int32* pivots;
  Int64 pivot_count;
  Int64 batch_stride;
};

// A thread numbers one matrix's rows, and swaps them in turn.
EXT_INLINE void permute(const OrderArguments& arguments) {
  const Index matrix = thread_number();
  if (matrix >= arguments.threads) {
    return;
  }
  Int32* const order = arguments.orders + matrix * arguments.rows;
  for (Index row = 0; row < arguments.rows; ++row) {
    order[row] = arguments.first_number + row;
  }
  for (Index step = 0; step < arguments.pivot_count; ++step) {
    swap_if(true, order[step], order[arguments.pivots[matrix * arguments.batch_stride + step] - 1]);
  }
}

template <class T>
struct InspectArguments {
  Int64 threads;
  Divisor rows;
  Divisor columns;
  StridedMatrices matrices;
  Int32* info;
  Inspection inspection;
};

// A thread takes one element where it looks for NaN anywhere, and else one diagonal.
template <class T>
EXT_INLINE void inspect(const InspectArguments<T>& arguments) {
  Index matrix = thread_number();
  if (matrix >= arguments.threads) {
    return;
  }
  const auto& [threads, rows, columns, matrices, info, inspection] = arguments;
  const auto size_at = [&](Index row, Index column) {
    const StridedMatrices& a = arguments.matrices;
    return taxicab_size(static_cast<const T*>(
        a.data)[matrix * a.batch_stride + row * a.row_stride + column * a.column_stride]);
  };
  if (inspection == Inspection::AnyNan) {
    const Index row = split_off(matrix, rows);
    const Index column = split_off(matrix, columns);
    if (is_nan(size_at(row, column))) {
      info[matrix] = kBadMatrixInfo;
    }
    return;
  }
  const bool seeks_zero = inspection == Inspection::ZeroOnDiagonal;
  Int32 found = seeks_zero ? 0 : info[matrix];
  for (Index i = found > 0 ? found - 1 : rows.size; i-- > 0;) {
    found = (seeks_zero ? size_at(i, i) == 0 : is_nan(size_at(i, i))) ? i + 1 : found;
  }
  info[matrix] = found;
}

}  // namespace ext::cuda
