#include "targets/host/products/depthwise.h"

#include "targets/host/products/outlet.h"
#include "targets/host/products/workspace.h"

namespace ext::host {
namespace {

// Cuts the pixels where their taps leave the image. Calls visit(run, the pixels before it).
template <class T, class Visit>
void for_each_run(const Images<T>& images, Range pixels, Range channels, Rows<T> weights,
                  Visit visit) {
  const Convolution::Axes& axes = images.axes;
  c10::SmallVector<typename PixelRun<T>::Tap, 49> taps;
  c10::SmallVector<std::pair<int, int>, 8> inside(axes[2].taps);
  for_each_line(axes, pixels, [&](const PixelLine& line) {
    for (int64_t tap = 0; tap < axes[2].taps; ++tap) {
      inside[tap] = line.pixels_inside(axes, tap);
    }
    for (int first = 0, end = line.count; first < line.count;
         first = std::exchange(end, line.count)) {
      for (const auto& [from, to] : inside) {
        end = std::min(end, from > first ? from : to > first ? to : end);
      }
      taps.clear();
      line.for_each_tap_row(axes, [&](int64_t first_tap, int64_t offset) {
        for (int64_t tap = 0; tap < axes[2].taps; ++tap) {
          if (inside[tap].first <= first && first < inside[tap].second) {
            const int64_t pixel = line.image * images.area + offset + line.tap_place(axes, 2, tap) +
                                  first * axes[2].stride;
            taps.push_back({images.data + pixel * images.groups + channels.begin,
                            weights.data + (first_tap + tap) * weights.stride + channels.begin});
          }
        }
      });
      visit(PixelRun<T>{taps.data(), static_cast<int>(taps.size()), axes[2].stride * images.groups,
                        end - first, channels.count},
            line.skipped + first);
    }
  });
}

// A weight's terms are added by one thread, in order. Calls find(channels, their weights).
template <class T, class Find>
void share_out_weights(const BoundKernel& bound, const Images<T>& wide, int64_t unit, Find find) {
  const int64_t height =
      std::min<int64_t>(round_up(ceil_div(wide.groups, thread_count()), unit), 4 * kBlock);
  const int64_t stride = round_up(wide.taps, product_loops<T>().lanes);
  for_each_item<T>(bound, {{}, wide.taps}, wide.taps, ceil_div(wide.groups, height),
                   height * wide.taps * wide.count * wide.pixels, height * stride + kBlock,
                   [&](Outlet<T>& outlet, T* weights, int64_t item) {
                     const Range channels = range_within(wide.groups, item * height, height);
                     find(channels, Rows<T>{weights, stride});
                     outlet.write(0, channels, {0, static_cast<int>(wide.taps)}, {weights, stride});
                   });
}

}  // namespace

template <class T>
void DepthwiseByPlanes<T>::convolve(const BoundKernel& bound, const Images<T>& images,
                                    const T* weights) {
  const int64_t width = images.pixels <= kTile ? images.pixels : kTile / 2;
  const int64_t stride = round_up(width, kBlock);
  const int64_t height = round_up(4 * kTile / stride, 8);
  const int64_t down = ceil_div(images.groups, height);
  const int64_t per_column = images.count * down;
  const PlaneWindows<T> windows(images);
  const Placement placement{Layout::of({{images.count, images.groups * images.pixels}}),
                            images.pixels};
  const BoundSchedule body = schedule_of_body(bound, width);
  share_out(
      ceil_div(images.pixels, width) * per_column, width * height * (images.taps + body->cost()),
      INT_MAX, [&](int64_t, NextRange next) {
        Outlet<T> outlet(body, placement);
        T* const sums = reinterpret_cast<T*>(thread_memory((height * stride + kBlock) * sizeof(T)));
        PieceList list;
        for (int64_t item = 0, end = 0; next(item, end);) {
          for (; item < end; ++item) {
            const auto [column, rest] = divide(item, per_column);
            const auto [image, row] = divide(rest, down);
            const Range pixels = range_within(images.pixels, column * width, width);
            const Range planes = range_within(images.groups, row * height, height);
            if (list.pixels.count == 0 || list.pixels.begin != pixels.begin) {
              windows.list_pieces(list, pixels);
              std::ranges::stable_sort(list.pieces, {}, &Piece::to);
            }
            product_loops<T>().weigh_windows(
                {list.pieces.data(),
                 list.pieces.data() + list.pieces.size(),
                 windows.step(),
                 {images.data + (image * images.groups + planes.begin) * images.area, images.area},
                 planes.count},
                {weights + planes.begin * images.taps, images.taps}, {sums, stride});
            outlet.write(image, planes, pixels, {sums, stride});
          }
        }
        outlet.flush();
      });
}

template <class T>
void DepthwiseByPlanes<T>::find_weights(const BoundKernel& bound, const Images<T>& wide,
                                        const T* narrow) {
  constexpr int kPlanesInTheCache = 8;
  const PlaneWindows<T> windows(wide);
  share_out_weights(bound, wide, kPlanesInTheCache, [&](Range channels, Rows<T> weights) {
    std::fill_n(weights.data, channels.count * weights.stride, 0);
    PieceList list;
    for (int64_t first = 0; first < wide.pixels; first += kTile) {
      windows.list_pieces(list, range_within(wide.pixels, first, kTile));
      for (int64_t image = 0; image < wide.count; ++image) {
        for (int top = 0; top < channels.count; top += kPlanesInTheCache) {
          const int64_t plane = image * wide.groups + channels.begin + top;
          for (int64_t tap = 0; tap < wide.taps; ++tap) {
            product_loops<T>().correlate_windows(
                {list.pieces.data() + list.starts[tap],
                 list.pieces.data() + list.starts[tap + 1],
                 windows.step(),
                 {wide.data + plane * wide.area, wide.area},
                 part_of(channels, top, kPlanesInTheCache).count},
                {narrow + plane * wide.pixels + first, wide.pixels},
                {weights.data + top * weights.stride + tap, weights.stride});
          }
        }
      }
    }
  });
}

template <class T>
void DepthwiseByPixels<T>::convolve(const BoundKernel& bound, const Images<T>& images,
                                    const T* weights, T* room) {
  const ProductLoops<T>& loops = product_loops<T>();
  const Range channels{0, static_cast<int>(images.groups)};
  const int64_t stride = round_up(channels.count, loops.lanes);
  loops.transpose({room, stride}, {weights, images.taps}, channels.count, images.taps);
  const int64_t all_pixels = images.count * images.pixels;
  const int64_t height = std::max<int64_t>(8 * kTile / stride, 6);
  for_each_item<T>(bound, {{}, channels.count}, channels.count, ceil_div(all_pixels, height),
                   height * channels.count * images.taps, height * stride + kBlock,
                   [&](Outlet<T>& outlet, T* sums, int64_t item) {
                     const Range pixels = range_within(all_pixels, item * height, height);
                     for_each_run<T>(images, pixels, channels, {room, stride},
                                     [&](const PixelRun<T>& run, int skipped) {
                                       loops.weigh_pixels(run, {sums + skipped * stride, stride});
                                     });
                     outlet.write(0, pixels, channels, {sums, stride});
                   });
}

template <class T>
void DepthwiseByPixels<T>::find_weights(const BoundKernel& bound, const Images<T>& wide,
                                        const T* narrow, T* room) {
  const ProductLoops<T>& loops = product_loops<T>();
  const Rows<T> by_tap{room, round_up(wide.groups, kBlock)};
  std::fill_n(room, wide.taps * by_tap.stride, 0);
  const int64_t all_pixels = wide.count * wide.pixels;
  share_out_weights(bound, wide, 64 / sizeof(T), [&](Range channels, Rows<T> weights) {
    for (int64_t first = 0; first < all_pixels; first += kTile) {
      for_each_run(wide, range_within(all_pixels, first, kTile), channels, by_tap,
                   [&](const PixelRun<T>& run, int skipped) {
                     loops.correlate_pixels(
                         run,
                         {narrow + (first + skipped) * wide.groups + channels.begin, wide.groups});
                   });
    }
    loops.transpose(weights, {room + channels.begin, by_tap.stride}, wide.taps, channels.count);
  });
}

template struct DepthwiseByPlanes<float>;
template struct DepthwiseByPlanes<double>;
template struct DepthwiseByPixels<float>;
template struct DepthwiseByPixels<double>;

}  // namespace ext::host
