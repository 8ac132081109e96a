// Passes a product's sums through the kernel's body, while they are in the cache.
#pragma once

#include <cstring>
#include <vector>

#include "targets/host/products/workspace.h"
#include "targets/host/simd/product_kernels.h"
#include "targets/host/tiles/interpreter.h"
#include "targets/host/tiles/parallel.h"

namespace ext::host {

// Where the elements of a batch of results stand in the body's iteration.
struct Placement {
  Layout starts;
  int64_t row_stride;
  // A row is contiguous for so many columns at a time.
  int64_t period = INT64_MAX;
  int64_t period_stride = 0;
};

// One thread's. The rows that it is given must be readable for a block beyond their end.
template <class T>
class Outlet {
 public:
  Outlet(const BoundSchedule& body, const Placement& placement)
      : body_(body), placement_(placement) {
    for (const Access& access : body.program.accesses) {
      if (access.buffer != Access::kNoBuffer && access.layout.is_contiguous() &&
          access.layout.numel() * size_of(access.dtype) > kStaysInTheCache) {
        streams_.push_back({body.bindings.address(access), size_of(access.dtype)});
      }
    }
  }

  void write(int64_t matrix, Range rows, Range columns, Rows<const T> sums) {
    const Patch patch{{start_of(matrix, rows) + columns.begin, columns.count},
                      rows.count,
                      placement_.row_stride,
                      sums.stride};
    if (columns.begin + columns.count <= placement_.period &&
        body_.run(patch, reinterpret_cast<const std::byte*>(sums.data))) {
      return;
    }
    // Rows that lie as their positions do are one long row.
    if (columns.count == placement_.row_stride && sums.stride == columns.count &&
        placement_.period == INT64_MAX && rows.count * columns.count >= kWorthARun) {
      const Range all{start_of(matrix, rows), rows.count * columns.count};
      for (int done = 0; done < all.count; done += kTile) {
        run(part_of(all, done, kTile), all.begin + done + kTile, sums.data + done);
      }
      return;
    }
    for_each_run(matrix, rows, columns, [&](Range range, int row, int column) {
      const T* values = sums.data + row * sums.stride + column;
      range.count == placement_.row_stride&& range.count < kWorthARun
          ? append(range, values)
          : run(range, range.begin + placement_.row_stride, values);
    });
  }

  // The memory that `write` is going to touch. The list lasts until the next call.
  CacheLines lines_for(int64_t matrix, Range rows, Range columns) const {
    thread_local std::vector<const std::byte*> kept;
    std::vector<const std::byte*>& lines = kept;
    size_t count = 0;
    for (const Stream& stream : streams_) {
      for_each_run(matrix, rows, columns, [&](Range range, int, int) {
        const size_t more = ceil_div(range.count * stream.element_size, 64);
        if (count + more > lines.size()) {
          lines.resize(2 * (count + more));
        }
        const std::byte* const first = stream.memory + range.begin * stream.element_size;
        const std::byte** const added = lines.data() + std::exchange(count, count + more);
        for (size_t line = 0; line < more; ++line) {
          added[line] = first + 64 * line;
        }
      });
    }
    return {lines.data(), lines.data() + count, 0};
  }

  // Must be called at the end.
  void flush() {
    if (waiting_.count > 0) {
      run(waiting_, waiting_.begin + waiting_.count, tile_);
      waiting_.count = 0;
    }
  }

 private:
  // Shorter rows that follow one another wait for a tile of them.
  static constexpr int kWorthARun = 192;
  static constexpr int64_t kStaysInTheCache = 256 << 10;

  struct Stream {
    const std::byte* memory;
    int element_size;
  };

  int64_t start_of(int64_t matrix, Range rows) const {
    return offset_of(placement_.starts, matrix) + rows.begin * placement_.row_stride;
  }

  // Calls visit(positions, row, column) with places in the block.
  template <class Visit>
  void for_each_run(int64_t matrix, Range rows, Range columns, Visit visit) const {
    const int64_t start = start_of(matrix, rows);
    for (int done = 0; done < columns.count;) {
      const int64_t first = columns.begin + done;
      const auto [period, column] = first < placement_.period ? std::pair(int64_t{0}, first)
                                                              : divide(first, placement_.period);
      const int count =
          std::min<int64_t>({columns.count - done, placement_.period - column, kTile});
      for (int row = 0; row < rows.count; ++row) {
        visit(
            Range{start + period * placement_.period_stride + row * placement_.row_stride + column,
                  count},
            row, done);
      }
      done += count;
    }
  }

  void append(Range range, const T* values) {
    if (waiting_.count == 0 || range.begin != waiting_.begin + waiting_.count ||
        waiting_.count + range.count > kTile) {
      flush();
      waiting_.begin = range.begin;
    }
    std::memcpy(tile_ + waiting_.count, values, range.count * sizeof(T));
    waiting_.count += range.count;
  }

  void run(Range range, int64_t next, const T* values) {
    const Partials sums{reinterpret_cast<std::byte*>(const_cast<T*>(values)), nullptr};
    body_.run(range, next, &sums);
  }

  Interpreter body_;
  const Placement& placement_;
  c10::SmallVector<Stream, 4> streams_;
  Range waiting_{0, 0};
  alignas(64) T tile_[kTile];
};

inline BoundSchedule schedule_of_body(const BoundKernel& bound, int64_t row_length) {
  return {
      bound.kernel->body, bound.bindings, {static_cast<int>(std::min<int64_t>(row_length, kTile))}};
}

// Calls visit(outlet, workspace, item) for each item. An item gives `row_length` positions at a
// time.
template <class T, class Visit>
void for_each_item(const BoundKernel& bound, const Placement& placement, int64_t row_length,
                   int64_t items, int64_t cost, int64_t workspace_size, Visit visit) {
  const BoundSchedule body = schedule_of_body(bound, row_length);
  share_out(items, cost, INT_MAX, [&](int64_t, NextRange next) {
    Outlet<T> outlet(body, placement);
    T* const workspace = reinterpret_cast<T*>(thread_memory(workspace_size * sizeof(T)));
    for (int64_t begin = 0, end = 0; next(begin, end);) {
      for (; begin < end; ++begin) {
        visit(outlet, workspace, begin);
      }
    }
    outlet.flush();
  });
}

}  // namespace ext::host
