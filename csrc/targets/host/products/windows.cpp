#include "targets/host/products/windows.h"

namespace ext::host {
namespace {

// Collects one tap's pieces, from the first lane to the last.
class PieceWriter {
 public:
  PieceWriter(std::vector<Piece>& pieces, int lanes, int step, int64_t tap)
      : pieces_(pieces), lanes_(lanes), step_(step), tap_(tap) {}

  // Lanes whose elements lie a step apart.
  void add(int first, int end, int64_t from) {
    for (const int64_t origin = from - first * step_; first < end;) {
      const int to = first & -lanes_;
      const int count = std::min(end, to + lanes_) - first;
      const auto lanes = static_cast<uint16_t>(((1U << count) - 1) << (first - to));
      const int64_t start = origin + to * step_;
      if (to < next_register_ && pieces_.back().from == start) {
        pieces_.back().lanes |= lanes;
      } else {
        pad_up_to(to);
        pieces_.push_back({start, to, lanes, to == next_register_, tap_});
        next_register_ = to + lanes_;
      }
      first += count;
    }
  }

  void pad_up_to(int end) {
    for (; next_register_ < end; next_register_ += lanes_) {
      pieces_.push_back({0, next_register_, 0, true, tap_});
    }
  }

 private:
  std::vector<Piece>& pieces_;
  const int lanes_;
  const int step_;
  const int64_t tap_;
  int next_register_ = 0;
};

}  // namespace

template <class T>
void PlaneWindows<T>::list_pieces(PieceList& list, Range pixels) const {
  const Convolution::Axes& axes = images_.axes;
  const int64_t stride = axes[2].stride;
  c10::SmallVector<PixelLine, 32> lines;
  for_each_line(axes, pixels, [&](const PixelLine& line) { lines.push_back(line); });
  list.pixels = pixels;
  list.pieces.clear();
  list.starts.assign(1, 0);
  for (int64_t tap = 0; tap < images_.taps; ++tap) {
    const auto [tap_row, along] = divide(tap, axes[2].taps);
    const auto [deep, down] = divide(tap_row, axes[1].taps);
    PieceWriter writer(list.pieces, product_loops<T>().lanes, step(), tap);
    for (const PixelLine& line : lines) {
      const int64_t z = line.tap_place(axes, 0, deep);
      const int64_t y = line.tap_place(axes, 1, down);
      if (!is_within(z, axes[0].wide - 1) || !is_within(y, axes[1].wide - 1)) {
        continue;
      }
      const int64_t from = line.image * images_.groups * images_.channels * images_.area +
                           (z * axes[1].wide + y) * axes[2].wide + line.tap_place(axes, 2, along);
      const auto [begin, end] = line.pixels_inside(axes, along);
      const int together = stride == step() ? end - begin : 1;
      for (int pixel = begin; pixel < end; pixel += together) {
        writer.add(line.skipped + pixel, line.skipped + pixel + together, from + pixel * stride);
      }
    }
    writer.pad_up_to(pixels.count);
    list.starts.push_back(list.pieces.size());
  }
}

template <class T>
Rows<const T> PlaneWindows<T>::in_place(const Block& block) const {
  if (images_.count > 1 || !images_.are_their_windows()) {
    return {nullptr, 0};
  }
  return {images_.data + (block.matrix * images_.channels + block.rows.begin) * images_.area +
              block.columns.begin,
          images_.area};
}

template <class T>
void PlaneWindows<T>::copy(Rows<T> to, const Block& block, PieceList& latest) const {
  constexpr int64_t kChannelsAtOnce = 8;  // their planes stay in the L1 cache for all taps
  if (latest.pixels.begin != block.columns.begin || latest.pixels.count != block.columns.count) {
    list_pieces(latest, block.columns);
  }
  const int64_t taps = images_.taps;
  const auto [first_channel, first_tap] = divide(block.rows.begin, taps);
  const auto [last_channel, last_tap] = divide(block.rows.begin + block.rows.count - 1, taps);
  for (int64_t channel = first_channel; channel <= last_channel; channel += kChannelsAtOnce) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t begin = std::max(channel, first_channel + (tap < first_tap ? 1 : 0));
      const int64_t end =
          std::min(channel + kChannelsAtOnce, last_channel + (tap <= last_tap ? 1 : 0));
      if (begin < end) {
        product_loops<T>().copy_windows(
            {latest.pieces.data() + latest.starts[tap],
             latest.pieces.data() + latest.starts[tap + 1],
             step(),
             {images_.data + (block.matrix * images_.channels + begin) * images_.area,
              images_.area},
             static_cast<int>(end - begin)},
            {to.data + (begin * taps + tap - block.rows.begin) * to.stride, taps * to.stride});
      }
    }
  }
}

template <class T>
Rows<const T> PixelWindows<T>::in_place(const Block& block) const {
  const int64_t stride = images_.groups * images_.channels;
  return {images_.are_their_windows() ? images_.data + block.rows.begin * stride +
                                            block.matrix * images_.channels + block.columns.begin
                                      : nullptr,
          stride};
}

template <class T>
void PixelWindows<T>::copy(Rows<T> to, const Block& block, PieceList&) const {
  const Convolution::Axes& axes = images_.axes;
  const ProductLoops<T>& loops = product_loops<T>();
  const int64_t channels = images_.channels;
  const int64_t pixel_size = images_.groups * channels;
  const int64_t left = block.columns.begin;
  const int64_t right = left + block.columns.count;
  const bool taps_join = images_.groups == 1 && axes[2].dilation == 1;
  const int64_t together = taps_join ? axes[2].taps : 1;
  const int64_t padded = round_up(block.columns.count, loops.lanes);
  for_each_line(axes, block.rows, [&](const PixelLine& line) {
    const Rows<T> rows{to.data + line.skipped * to.stride, to.stride};
    const auto clear = [&](int first, int end, int64_t from_column) {
      for (int pixel = first; pixel < end; ++pixel) {
        std::fill(rows.data + pixel * rows.stride + from_column,
                  rows.data + pixel * rows.stride + padded, 0);
      }
    };
    // The inner pixels have all their taps within the image.
    int64_t tap_rows = 0;
    line.for_each_tap_row(axes, [&](int64_t, int64_t) { ++tap_rows; });
    const auto at_first = line.pixels_inside(axes, 0);
    const auto at_last = line.pixels_inside(axes, axes[2].taps - 1);
    const int inner = std::max(at_first.first, at_last.first);
    const int outer = std::max(inner, std::min(at_first.second, at_last.second));
    clear(0, inner, 0);
    clear(inner, outer, tap_rows == axes[0].taps * axes[1].taps ? block.columns.count : 0);
    clear(outer, line.count, 0);

    const T* image =
        images_.data + line.image * images_.area * pixel_size + block.matrix * channels;
    line.for_each_tap_row(axes, [&](int64_t first_tap, int64_t offset) {
      for (int64_t tap = 0; tap < axes[2].taps; tap += together) {
        const int64_t column = (first_tap + tap) * channels;
        for (int pixel = 0, count = 0;
             pixel < line.count && column < right && column + together * channels > left;
             pixel += count) {
          count = pixel == inner && outer > inner ? outer - inner : 1;
          const int64_t x = line.tap_place(axes, 2, tap) + pixel * axes[2].stride;
          const int64_t begin = std::max(left, column + std::max<int64_t>(-x, 0) * channels);
          const int64_t end =
              std::min(right, column + std::min(together, axes[2].wide - x) * channels);
          if (begin < end) {
            loops.copy(
                {rows.data + pixel * rows.stride + begin - left, rows.stride},
                {image + ((offset + x) * pixel_size + begin - column), axes[2].stride * pixel_size},
                count, end - begin);
          }
        }
      }
    });
  });
}

template class PlaneWindows<float>;
template class PlaneWindows<double>;
template class PixelWindows<float>;
template class PixelWindows<double>;

}  // namespace ext::host
