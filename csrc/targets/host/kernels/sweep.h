// Walks [outer, length, inner] in parallel, so that one thread meets a whole lane, in order.
#pragma once

#include "targets/host/simd/tile_kernels.h"
#include "targets/host/tiles/parallel.h"
#include "targets/host/tiles/strided.h"

namespace ext::host {

// A tile that is [slabs, rows, width]. With several slabs they are whole.
struct Stretch {
  Range range;
  int64_t next;  // where the following tile begins
  int64_t first_row;
  int slabs;
  int rows;
  int width;
};

class Sweep {
 public:
  // With `wide_strips`, a unit takes several tiles across, which suits memory better; but the
  // stretches of a lane then do not follow one another.
  Sweep(const Slabs& slabs, bool wide_strips)
      : slabs_(slabs),
        width_(std::min<int64_t>(
            slabs.inner, wide_strips && slabs.inner >= kTile * thread_count() ? kTile : kTile / 2)),
        strip_(wide_strips
                   ? width_ * ceil_div(slabs.inner, width_ * ceil_div(thread_count(), slabs.outer))
                   : width_),
        strips_(ceil_div(slabs.inner, strip_)),
        rows_(width_ < slabs.inner ? 1 : std::min<int64_t>(slabs.length, kTile / width_)),
        group_(width_ == slabs.inner && rows_ == slabs.length ? kTile / (rows_ * width_) : 1) {}

  // The usual length of a tile.
  int tile() const { return group_ * rows_ * width_; }
  // Parts that share no lane.
  int64_t units() const { return ceil_div(slabs_.outer, group_) * strips_; }
  int64_t unit_size() const { return group_ * slabs_.length * strip_; }

  template <class Visit>
  void walk(int64_t begin, int64_t end, Visit visit) const {
    const auto [outer, length, inner] = slabs_;
    for (int64_t unit = begin; unit < end; ++unit) {
      const int64_t slab = unit / strips_ * group_;
      const int64_t left = unit % strips_ * strip_;
      const int slabs = std::min<int64_t>(group_, outer - slab);
      const int64_t right = std::min(inner, left + strip_);
      for (int64_t row = 0; row < length; row += rows_) {
        const int rows = std::min<int64_t>(rows_, length - row);
        const int64_t start = (slab * length + row) * inner;
        for (int64_t column = left; column < right; column += width_) {
          const int width = std::min<int64_t>(width_, right - column);
          const int64_t next =
              start + (column + width < right ? column + width : slabs * rows * inner + left);
          visit(Stretch{{start + column, slabs * rows * width}, next, row, slabs, rows, width});
        }
      }
    }
  }

 private:
  Slabs slabs_;
  int width_;
  int64_t strip_;  // the columns in a unit
  int64_t strips_;
  int rows_;
  int group_;
};

}  // namespace ext::host
