// A product's factors, which are read a block at a time.
#pragma once

#include <vector>

#include "targets/host/simd/product_kernels.h"
#include "targets/host/tiles/strided.h"

namespace ext::host {

struct Block {
  int64_t matrix;  // in the batch
  Range rows;
  Range columns;
};

// The pieces of the windows that a thread read last.
struct PieceList {
  Range pixels{0, 0};
  std::vector<Piece> pieces;
  std::vector<size_t> starts;  // of each tap's
};

// A batch of matrices whose rows are quicker to read than their columns.
template <class T>
class Matrix {
 public:
  virtual ~Matrix() = default;

  // The block where it lies. It has no data unless it is an array of T.
  virtual Rows<const T> in_place(const Block&) const { return {nullptr, 0}; }
  // Pads each row with zeros to whole registers.
  virtual void copy(Rows<T> to, const Block& block, PieceList& latest) const = 0;
};

// One that lies in memory.
template <class T>
class StoredMatrix final : public Matrix<T> {
 public:
  StoredMatrix(StoredRows first, Layout starts) : first_(first), starts_(std::move(starts)) {}
  // One of a kernel's arrays, or its transpose.
  StoredMatrix(const BoundKernel& bound, int array, bool transposes = false)
      : StoredMatrix(bound.kernel->arrays[array], bound.address_of(array), transposes) {}

  StoredRows at(const Block& block) const {
    const int64_t offset =
        offset_of(starts_, block.matrix) + block.rows.begin * first_.stride + block.columns.begin;
    return {first_.data + offset * size_of(first_.dtype), first_.stride, first_.dtype};
  }

  Rows<const T> in_place(const Block& block) const override {
    return {
        size_of(first_.dtype) == sizeof(T) ? reinterpret_cast<const T*>(at(block).data) : nullptr,
        first_.stride};
  }
  // c += x times the block, whose rows are either its lines or the steps of the depth.
  void add_product(Rows<T> c, Rows<const T> x, int x_rows, const Block& block,
                   bool rows_are_lines) const {
    const ProductLoops<T>& loops = product_loops<T>();
    rows_are_lines
        ? loops.add_dots(c, x, at(block), x_rows, block.rows.count, block.columns.count)
        : loops.add_multiples(c, x, at(block), x_rows, block.columns.count, block.rows.count);
  }
  void copy(Rows<T> to, const Block& block, PieceList&) const override {
    product_loops<T>().widen(to, at(block), block.rows.count, block.columns.count);
  }

 private:
  StoredMatrix(const Array& array, const std::byte* memory, bool transposes)
      : first_{memory, transposes ? array.column_stride : array.row_stride, array.access.dtype},
        starts_(array.access.layout) {}

  StoredRows first_;
  Layout starts_;
};

// One thread's way into a matrix. What it writes is padded as Matrix::copy's is.
template <class T>
class Reader {
 public:
  explicit Reader(const Matrix<T>& matrix) : matrix_(matrix) {}

  void copy(Rows<T> to, const Block& block) { matrix_.copy(to, block, latest_); }

  // In place if it can be, and then without padding.
  Rows<const T> read(Rows<T> room, const Block& block) {
    if (const Rows<const T> rows = matrix_.in_place(block); rows.data != nullptr) {
      return rows;
    }
    copy(room, block);
    return {room.data, room.stride};
  }

  void transpose(Rows<T> to, const Block& block) {
    constexpr int kHeight = 16;
    constexpr int kWidth = 256;
    alignas(64) T room[kHeight * kWidth];
    for (int left = 0; left < block.columns.count; left += kWidth) {
      for (int top = 0; top < block.rows.count; top += kHeight) {
        const Block part{block.matrix, part_of(block.rows, top, kHeight),
                         part_of(block.columns, left, kWidth)};
        product_loops<T>().transpose({to.data + left * to.stride + top, to.stride},
                                     read({room, kWidth}, part), part.rows.count,
                                     part.columns.count);
      }
    }
  }

 private:
  const Matrix<T>& matrix_;
  PieceList latest_;
};

// A matrix in a product. Its lines are the rows of a left factor, or the columns of a right one.
template <class T>
struct Factor {
  const Matrix<T>& matrix;
  int64_t lines;
  bool rows_are_lines;

  Block block(int64_t index, Range of_lines, Range depth) const {
    return rows_are_lines ? Block{index, of_lines, depth} : Block{index, depth, of_lines};
  }
  // With a row for each line, or for each step of the depth.
  void copy(Reader<T>& reader, Rows<T> to, const Block& block, bool by_lines) const {
    by_lines == rows_are_lines ? reader.copy(to, block) : reader.transpose(to, block);
  }
};

}  // namespace ext::host
