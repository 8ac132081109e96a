// Reads a transposed array several rows at a time, so that each cache line is used up at once.
// Those of one row often evict one another.
#pragma once

#include "targets/host/tiles/strided.h"

namespace ext::host {

// Row r of `to` gets element r of each of the columns, which lie `stride` elements apart.
void transpose_columns(std::byte* to, const std::byte* from, int element_size, int64_t stride,
                       int rows, int columns);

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
      transpose_columns(memory_, first, element_size, stride, rows, count);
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
