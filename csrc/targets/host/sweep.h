// Walks [outer, length, inner] in parallel, so that one thread meets a whole lane, in order.
#pragma once

#include "targets/host/parallel.h"
#include "targets/host/strided.h"
#include "targets/host/tile_kernels.h"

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
  explicit Sweep(const Slabs& slabs)
      : slabs_(slabs),
        width_(std::min<int64_t>(slabs.inner, kTile / 2)),
        strips_(ceil_div(slabs.inner, width_)),
        rows_(strips_ > 1 ? 1 : std::min<int64_t>(slabs.length, kTile / width_)),
        group_(strips_ == 1 && rows_ == slabs.length ? kTile / (rows_ * width_) : 1) {}

  // The usual length of a tile.
  int tile() const { return group_ * rows_ * width_; }
  // Parts that share no lane.
  int64_t units() const { return ceil_div(slabs_.outer, group_) * strips_; }
  int64_t unit_size() const { return group_ * slabs_.length * width_; }

  template <class Visit>
  void walk(int64_t begin, int64_t end, Visit visit) const {
    const auto [outer, length, inner] = slabs_;
    for (int64_t unit = begin; unit < end; ++unit) {
      const int64_t slab = unit / strips_ * group_;
      const int64_t left = unit % strips_ * width_;
      const int slabs = std::min<int64_t>(group_, outer - slab);
      const int width = std::min<int64_t>(width_, inner - left);
      for (int64_t row = 0; row < length; row += rows_) {
        const int rows = std::min<int64_t>(rows_, length - row);
        const Range range{(slab * length + row) * inner + left, slabs * rows * width};
        const int64_t next = range.begin + (length > 1 && strips_ > 1 ? inner : range.count);
        visit(Stretch{range, next, row, slabs, rows, width});
      }
    }
  }

 private:
  Slabs slabs_;
  int width_;
  int64_t strips_;
  int rows_;
  int group_;
};

}  // namespace ext::host
