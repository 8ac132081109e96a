// A generated loop within a schedule: its code, and what its ports stand for.
#pragma once

#include <vector>

#include "targets/host/jit/loop_spec.h"
#include "targets/host/tiles/strided.h"

namespace ext::host {

// Rows of positions with gaps between them.
struct Patch {
  Range first_row;
  int rows;
  int64_t stride;
  int64_t tile_stride;  // between the rows of the values that come with it
};

struct GeneratedLoop {
  struct Link {
    enum class Kind { Memory, Offsets, Tile, Totals };

    Kind kind;
    int source;  // an access's slot, a value, or a fold
    int element_size;
  };

  // What a launch gives it.
  struct Call {
    Port* ports;            // with their steps and spans
    const int64_t* starts;  // of an array; of the range, for a tile or totals
    int64_t ahead;
    const uint64_t* constants;
    int64_t* faults;
  };

  // Calls the code for each run of rows in the range.
  void run(Range range, const Call& call) const;
  // False if one call cannot take it.
  bool run(const Patch& patch, const Call& call) const;

  LoopCode code = nullptr;
  std::vector<Link> links;
  std::vector<Port> ports;       // but for their starts
  Sizes sizes;                   // that the arrays share: two or more, innermost first
  std::vector<int64_t> strides;  // [link, dimension], in a port's units
  int64_t alignment = 1;         // of the positions at which whole turns must begin
  bool folds = false;            // then a row is cut into tiles

 private:
  struct Place;
  void aim(const Call& call, const Place& place, size_t row_dim, int64_t row_step) const;
};

}  // namespace ext::host
