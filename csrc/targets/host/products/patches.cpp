// One factor, y, is packed a block at a time, and the block stays in the L2 cache. The other, x,
// streams past it, in place if it can. A thread makes a whole patch of the result, so no choice
// here changes a bit of it.
#include "targets/host/products/patches.h"

#include "targets/host/products/workspace.h"
#include "targets/host/tiles/parallel.h"

namespace ext::host {
namespace {

// Of x. A multiple of every tile's height and of every register's lanes.
constexpr int kStrip = 48;

// Roughly in cycles, if `y` is the factor that is packed.
template <class T>
double cost_with(const Factor<T>& x, const Factor<T>& y, int64_t depth, bool transposes_result) {
  constexpr double kFetch = 0.6;
  constexpr double kMove = 0.25;
  constexpr int64_t kUsualWidth = 128;
  const int lanes = product_loops<T>().lanes;
  const bool x_stays = x.matrix.in_place({}).data != nullptr;
  const double for_x = (x_stays ? 0 : kMove) + (x.rows_are_lines ? 0 : kFetch);
  const double for_y = kFetch + (y.rows_are_lines ? kMove : 0);
  return depth * (x.lines * (round_up(y.lines, lanes) / (2.0 * lanes) +
                             for_x * ceil_div(y.lines, kUsualWidth)) +
                  for_y * y.lines) +
         (transposes_result ? 2 * kMove * x.lines * y.lines : 0);
}

template <class T>
struct Patches {
  explicit Patches(const Multiplication<T>& product)
      : y_is_left(cost_with(product.right, product.left, product.depth, true) <
                  cost_with(product.left, product.right, product.depth, false)),
        x(y_is_left ? product.right : product.left),
        y(y_is_left ? product.left : product.right) {
    constexpr int64_t kWidest = 2048 / sizeof(T);
    constexpr int64_t kNarrowest = 256 / sizeof(T);
    const int64_t cache = l2_cache_bytes() / sizeof(T);
    const int64_t unit = product_loops<T>().tile_width;
    const int64_t all = round_up(y.lines, product_loops<T>().lanes);
    // If no useful block fits at its whole depth, each patch packs its own, part by part.
    const bool is_deep = product.depth * std::min(2 * kNarrowest, all) > cache * 7 / 16;
    int64_t widest =
        is_deep ? 4 * kNarrowest
                : std::clamp(cache * 7 / 16 / product.depth / unit * unit, 2 * kNarrowest, kWidest);
    depth =
        is_deep ? round_up(cache / 4 / std::min(widest, all), Tiling<T>::kDepthRun) : product.depth;
    int64_t tallest =
        std::clamp<int64_t>(cache * (is_deep ? 6 : 3) / 16 / std::min(widest, all) / kStrip, 1, 8) *
        kStrip;
    const auto divide_evenly = [&] {
      width = std::min(round_up(ceil_div(y.lines, ceil_div(y.lines, widest)), unit),
                       round_up(y.lines, product_loops<T>().lanes));
      height = std::min(round_up(ceil_div(x.lines, ceil_div(x.lines, tallest)),
                                 y_is_left && tallest >= 4 * kStrip ? 4 * kStrip : kStrip / 2),
                        x.lines);
      across = ceil_div(y.lines, width);
      down = ceil_div(x.lines, height);
    };
    // Smaller patches, until the threads can share them evenly.
    const int64_t threads = thread_count();
    for (divide_evenly(); threads > 1; divide_evenly()) {
      const int64_t count = product.batch * across * down;
      const bool can_narrow = widest > kNarrowest && y.lines > kNarrowest;
      const bool can_lower = tallest > kStrip && x.lines > kStrip;
      if (count >= 6 * threads || (count % threads == 0 && (is_deep || count >= 2 * threads)) ||
          !(can_narrow || can_lower)) {
        break;
      }
      if (can_narrow && (!can_lower || is_deep || width >= height)) {
        widest = std::max(kNarrowest, width / 2 / unit * unit);
      } else {
        tallest = std::max<int64_t>(kStrip, height / 2 / kStrip * kStrip);
      }
    }
  }

  const bool y_is_left;
  const Factor<T>& x;
  const Factor<T>& y;
  int64_t depth;   // of a block of y
  int64_t width;   // a patch's lines of y
  int64_t height;  // and of x
  int64_t across;
  int64_t down;
};

// An odd number of cache lines, so that the rows fall on all sets.
template <class T>
int64_t stride_for(int64_t count) {
  constexpr int64_t kLine = 64 / sizeof(T);
  return (ceil_div(count, kLine) | 1) * kLine;
}

template <class T>
class PatchMaker {
 public:
  PatchMaker(const Multiplication<T>& product, const Patches<T>& patches, const BoundSchedule& body)
      : product_(product),
        patches_(patches),
        x_(patches.x.matrix),
        y_(patches.y.matrix),
        outlet_(body, product.placement) {
    cut_workspace([&](ScratchParts& parts) {
      const auto take = [&](int64_t rows, int64_t columns) {
        return Rows<T>{parts.take<T>(rows * stride_for<T>(columns) + kBlock),
                       stride_for<T>(columns)};
      };
      packed_ = take(patches.depth, patches.width);
      // Whole rows of the result lie without gaps, which makes long runs for the body.
      sums_ = take(patches.height, patches.width);
      sums_.stride = patches.across == 1 && !patches.y_is_left ? patches.width : sums_.stride;
      turned_ = take(loops_.lanes, patches.height);
      strip_ = take(kStrip, kStripDepth);
    });
  }

  void make(int64_t patch) {
    const auto [block, row] = divide(patch, patches_.down);
    const auto [matrix, column] = divide(block, patches_.across);
    const Range of_x = range_within(patches_.x.lines, row * patches_.height, patches_.height);
    const Range of_y = range_within(patches_.y.lines, column * patches_.width, patches_.width);
    if (product_.depth <= kHidesMemory && of_x.count * of_y.count >= kTile) {
      upcoming_ = patches_.y_is_left ? outlet_.lines_for(matrix, of_y, of_x)
                                     : outlet_.lines_for(matrix, of_x, of_y);
      upcoming_.at_a_time = ceil_div(
          upcoming_.end - upcoming_.next,
          1 + int64_t{of_x.count} * of_y.count * product_.depth / loops_.terms_between_prefetches);
    }
    for (int64_t first = 0; first < product_.depth; first += patches_.depth) {
      const Range depth = range_within(product_.depth, first, patches_.depth);
      if (std::exchange(packed_block_, block) != block || depth.count < product_.depth) {
        patches_.y.copy(y_, packed_, patches_.y.block(matrix, of_y, depth), /*by_lines=*/false);
      }
      add_terms(matrix, of_x, of_y.count, depth);
    }
    deliver(matrix, of_x, of_y);
  }

  void finish() { outlet_.flush(); }

 private:
  // With more terms in a sum, waiting for the memory of its result hardly counts.
  static constexpr int kHidesMemory = 1024;
  static constexpr int kStripDepth = Tiling<T>::kDepthRun;

  void add_terms(int64_t matrix, Range of_x, int width, Range depth) {
    const Factor<T>& x = patches_.x;
    const int columns = round_up(width, loops_.lanes);
    const Rows<const T> whole = x.matrix.in_place(x.block(matrix, of_x, depth));
    if (whole.data != nullptr && x.rows_are_lines) {
      loops_.multiply({of_x.count,
                       columns,
                       depth.count,
                       whole.data,
                       whole.stride,
                       1,
                       {packed_.data, packed_.stride},
                       sums_,
                       depth.begin > 0,
                       /*x_is_cold=*/true,
                       &upcoming_});
      return;
    }
    for (int first = 0; first < depth.count; first += kStripDepth) {
      const Range steps = part_of(depth, first, kStripDepth);
      for (int top = 0; top < of_x.count; top += kStrip) {
        const Range lines = part_of(of_x, top, kStrip);
        x.copy(x_, strip_, x.block(matrix, lines, steps), /*by_lines=*/true);
        loops_.multiply({lines.count,
                         columns,
                         steps.count,
                         strip_.data,
                         strip_.stride,
                         1,
                         {packed_.data + first * packed_.stride, packed_.stride},
                         {sums_.data + top * sums_.stride, sums_.stride},
                         steps.begin > 0,
                         /*x_is_cold=*/false,
                         &upcoming_});
      }
    }
  }

  void deliver(int64_t matrix, Range of_x, Range of_y) {
    if (!patches_.y_is_left) {
      outlet_.write(matrix, of_x, of_y, {sums_.data, sums_.stride});
      return;
    }
    for (int left = 0; left < of_y.count; left += loops_.lanes) {
      const Range rows = part_of(of_y, left, loops_.lanes);
      loops_.transpose(turned_, {sums_.data + left, sums_.stride}, of_x.count, rows.count);
      outlet_.write(matrix, rows, of_x, {turned_.data, turned_.stride});
    }
  }

  const ProductLoops<T>& loops_ = product_loops<T>();
  const Multiplication<T>& product_;
  const Patches<T>& patches_;
  Reader<T> x_;
  Reader<T> y_;
  Outlet<T> outlet_;
  CacheLines upcoming_{};
  int64_t packed_block_ = -1;
  Rows<T> packed_;  // [depth, lines of y]
  Rows<T> sums_;    // [lines of x, lines of y]
  Rows<T> turned_;
  Rows<T> strip_;  // of x, where it cannot be read in place
};

}  // namespace

template <class T>
void multiply_in_patches(const BoundKernel& bound, const Multiplication<T>& product) {
  const Patches<T> patches(product);
  const BoundSchedule body =
      schedule_of_body(bound, patches.y_is_left ? patches.height : patches.width);
  const int64_t cost = patches.width * patches.height * (ceil_div(product.depth, 4) + body->cost());
  share_out(product.batch * patches.across * patches.down, cost, INT_MAX,
            [&](int64_t, NextRange next) {
              PatchMaker<T> maker(product, patches, body);
              for (int64_t begin = 0, end = 0; next(begin, end);) {
                for (; begin < end; ++begin) {
                  maker.make(begin);
                }
              }
              maker.finish();
            });
}

template void multiply_in_patches(const BoundKernel&, const Multiplication<float>&);
template void multiply_in_patches(const BoundKernel&, const Multiplication<double>&);

}  // namespace ext::host
