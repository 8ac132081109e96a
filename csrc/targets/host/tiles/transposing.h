// Reads a transposed array several rows at a time, so that each cache line is used up at once.
// Those of one row often evict one another.
#pragma once

#include "targets/host/tiles/strided.h"

namespace ext::host {

// `rows` and `columns` are those of `to`. Strides are between rows, in elements.
struct Transposing {
  std::byte* to;
  int64_t to_stride;
  const std::byte* from;
  int64_t from_stride;
  int rows;
  int columns;
};
void transpose(const Transposing& work, int element_size);

// The rows that follow the one that was last asked for.
class Panel {
 public:
  static constexpr int kBytes = 16 << 10;
  static constexpr int kWidest = 256;

  // `memory` has kBytes, and a block more.
  explicit Panel(std::byte* memory) : memory_(memory) {}
  Panel() = default;

  // `rows_left` of the same columns lie after this one. It is at most kWidest long.
  const std::byte* row(const std::byte* first, int element_size, int64_t stride, int count,
                       int64_t rows_left) {
    const auto skipped = static_cast<uint64_t>(first - first_);
    if (count != count_ || skipped >= bytes_of_a_column_) {
      const int rows = std::min<int64_t>(rows_left + 1, kBytes / kWidest / element_size);
      transpose({memory_, count, first, stride, rows, count}, element_size);
      first_ = first;
      count_ = count;
      bytes_of_a_column_ = rows * element_size;
      return memory_;
    }
    return memory_ + skipped * count;
  }

 private:
  std::byte* memory_ = nullptr;
  const std::byte* first_ = nullptr;
  int count_ = 0;
  uint64_t bytes_of_a_column_ = 0;
};

}  // namespace ext::host
