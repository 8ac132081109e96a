#include "targets/host/tiles/generated_loop.h"

namespace ext::host {

// The coordinates after the last are 0.
struct GeneratedLoop::Place {
  Place(const Sizes& sizes, int64_t position) {
    for (; position >= sizes[used]; ++used) {
      std::tie(position, coordinates[used]) = divide(position, sizes[used]);
    }
    coordinates[used++] = position;
  }
  int64_t operator[](size_t dim) const { return dim < used ? coordinates[dim] : 0; }

  size_t used = 0;
  int64_t coordinates[64];
};

void GeneratedLoop::aim(const Call& call, const Place& place, size_t row_dim,
                        int64_t row_step) const {
  const int64_t* own = strides.data();
  for (size_t i = 0; i < links.size(); ++i, own += sizes.size()) {
    Port& port = call.ports[i];
    port.start = call.starts[i];
    port.row_step = own[row_dim] * row_step;
    for (size_t dim = 0; dim < place.used; ++dim) {
      port.start += place.coordinates[dim] * own[dim];
    }
  }
}

void GeneratedLoop::run(Range range, const Call& call) const {
  for (int64_t done = 0, runs = 0; done < range.count;) {
    const int64_t position = range.begin + done;
    const Place place(sizes, position);
    const int64_t left = range.count - done;
    int64_t count = std::min(left, sizes[0] - place[0]);
    int64_t rows = 1;
    const bool is_cut = folds && count > kTile;
    if (is_cut) {
      rows = count / kTile;
      count = kTile;
    } else if (const int64_t excess = position & (alignment - 1); excess != 0) {
      count = std::min(count, alignment - excess);
    } else if (count == sizes[0] && left >= 2 * count && (count & (alignment - 1)) == 0) {
      rows = std::min(divide(left, count).first, sizes[1] - place[1]);
    }
    aim(call, place, is_cut ? 0 : 1, is_cut ? kTile : 1);
    for (size_t i = 0; i < links.size(); ++i) {
      Port& port = call.ports[i];
      if (links[i].kind == Link::Kind::Tile) {
        port.start += (done * links[i].element_size) & port.step;
        port.row_step = (count * links[i].element_size) & port.step;
      } else if (links[i].kind == Link::Kind::Totals) {
        port.row_step = links[i].element_size;
        port.start += runs * port.row_step;
      }
    }
    code(call.ports, rows, count, call.ahead, call.constants, call.faults);
    done += rows * count;
    runs += rows;
  }
}

bool GeneratedLoop::run(const Patch& patch, const Call& call) const {
  // The rows lie `step` apart along one dimension.
  size_t dim = 0;
  int64_t step = patch.stride;
  for (; dim + 1 < sizes.size() && step >= sizes[dim] && step % sizes[dim] == 0; ++dim) {
    step /= sizes[dim];
  }
  const Place place(sizes, patch.first_row.begin);
  const int64_t width = dim == 0 ? patch.first_row.count : 1;
  if (patch.first_row.count > sizes[0] - place[0] ||
      (patch.rows - 1) * step + width > sizes[dim] - place[dim]) {
    return false;
  }
  aim(call, place, dim, step);
  for (size_t i = 0; i < links.size(); ++i) {
    if (links[i].kind == Link::Kind::Tile) {
      call.ports[i].row_step = (patch.tile_stride * links[i].element_size) & call.ports[i].step;
    }
  }
  code(call.ports, patch.rows, patch.first_row.count, call.ahead, call.constants, call.faults);
  return true;
}

}  // namespace ext::host
