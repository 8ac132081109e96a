#include "targets/host/tiles/generated_loop.h"

namespace ext::host {

void GeneratedLoop::run(Range range, const Call& call) const {
  const size_t rank = sizes.size();
  for (int64_t done = 0, runs = 0; done < range.count;) {
    const int64_t position = range.begin + done;
    int64_t coordinates[64];
    size_t used = 0;
    int64_t rest = position;
    for (; rest >= sizes[used]; ++used) {
      std::tie(rest, coordinates[used]) = divide(rest, sizes[used]);
    }
    coordinates[used++] = rest;

    const int64_t left = range.count - done;
    int64_t count = std::min(left, sizes[0] - coordinates[0]);
    int64_t rows = 1;
    const bool is_cut = folds && count > kTile;
    if (is_cut) {
      rows = count / kTile;
      count = kTile;
    } else if (const int64_t excess = position & (alignment - 1); excess != 0) {
      count = std::min(count, alignment - excess);
    } else if (count == sizes[0] && left >= 2 * count && (count & (alignment - 1)) == 0) {
      rows = std::min(divide(left, count).first, sizes[1] - (used > 1 ? coordinates[1] : 0));
    }

    for (size_t i = 0; i < links.size(); ++i) {
      Port& port = call.ports[i];
      port.start = call.starts[i];
      if (links[i].kind == Link::Kind::Tile) {
        port.start += (done * links[i].element_size) & port.step;
        port.row_step = (count * links[i].element_size) & port.step;
      } else if (links[i].kind == Link::Kind::Totals) {
        port.start += runs * port.row_step;
      } else {
        port.row_step = is_cut ? kTile * port.step : strides[i * rank + 1];
        for (size_t dim = 0; dim < used; ++dim) {
          port.start += coordinates[dim] * strides[i * rank + dim];
        }
      }
    }
    code(call.ports, rows, count, call.ahead, call.constants, call.faults);
    done += rows * count;
    runs += rows;
  }
}

}  // namespace ext::host
