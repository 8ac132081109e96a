// A convolution's images as matrices of their windows, which exist only a block at a time.
#pragma once

#include "targets/host/products/matrix.h"

namespace ext::host {

using Axis = Convolution::Axis;

// Dense images, of which each result pixel reads a window. The results are the axes' narrow side.
template <class T>
struct Images {
  const T* data;
  int64_t count;
  int64_t groups;
  int64_t channels;  // in a group
  Convolution::Axes axes;

  int64_t area = volume(axes, &Axis::wide);
  int64_t pixels = volume(axes, &Axis::narrow);
  int64_t taps = volume(axes, &Axis::taps);

  bool are_their_windows() const {
    return taps == 1 && std::ranges::all_of(axes, [](const Axis& axis) {
             return axis.stride == 1 && axis.padding == 0 && axis.wide == axis.narrow;
           });
  }
};

// Result pixels that follow one another along the last axis.
struct PixelLine {
  int64_t image;
  std::array<int64_t, 3> place;
  int count;
  int skipped;  // pixels of the range before it

  // Where a tap of the first pixel lies along an axis, or would.
  int64_t tap_place(const Convolution::Axes& axes, int axis, int64_t tap) const {
    return place[axis] * axes[axis].stride + tap * axes[axis].dilation - axes[axis].padding;
  }

  // Calls visit(the first tap, the offset in a plane) for each row of taps that is within the
  // image.
  template <class Visit>
  void for_each_tap_row(const Convolution::Axes& axes, Visit visit) const {
    for (int64_t i = 0; i < axes[0].taps; ++i) {
      for (int64_t j = 0; j < axes[1].taps; ++j) {
        const int64_t z = tap_place(axes, 0, i);
        const int64_t y = tap_place(axes, 1, j);
        if (is_within(z, axes[0].wide - 1) && is_within(y, axes[1].wide - 1)) {
          visit((i * axes[1].taps + j) * axes[2].taps, (z * axes[1].wide + y) * axes[2].wide);
        }
      }
    }
  }

  // Which of its pixels have a tap of the last axis within the image.
  std::pair<int, int> pixels_inside(const Convolution::Axes& axes, int64_t tap) const {
    const int64_t x = tap_place(axes, 2, tap);
    const auto first_from = [&](int64_t limit) {
      const int64_t distance = std::max<int64_t>(limit - x, 0);
      return static_cast<int>(std::min<int64_t>(
          axes[2].stride == 1 ? distance
                              : divide(distance + axes[2].stride - 1, axes[2].stride).first,
          count));
    };
    return {first_from(0), first_from(axes[2].wide)};
  }
};

// The pixels count through all images.
template <class Visit>
void for_each_line(const Convolution::Axes& axes, Range pixels, Visit visit) {
  PixelLine line{pixels.begin};
  for (int axis = 2; axis >= 0; --axis) {
    std::tie(line.image, line.place[axis]) = divide(line.image, axes[axis].narrow);
  }
  for (; line.skipped < pixels.count; line.skipped += line.count) {
    line.count = std::min<int64_t>(pixels.count - line.skipped, axes[2].narrow - line.place[2]);
    visit(std::as_const(line));
    line.place[2] = 0;
    int axis = 1;
    for (; axis >= 0 && ++line.place[axis] == axes[axis].narrow; --axis) {
      line.place[axis] = 0;
    }
    line.image += axis < 0 ? 1 : 0;
  }
}

// With planes: a row for each channel and tap, and a column for each pixel. A matrix is a group.
template <class T>
class PlaneWindows final : public Matrix<T> {
 public:
  explicit PlaneWindows(const Images<T>& images) : images_(images) {}

  Rows<const T> in_place(const Block& block) const override;
  void copy(Rows<T> to, const Block& block, PieceList& latest) const override;

  int step() const { return images_.axes[2].stride == 2 ? 2 : 1; }
  // Tap by tap. Each tap has a piece for every register.
  void list_pieces(PieceList& list, Range pixels) const;

 private:
  Images<T> images_;
};

// With channels last: a row for each pixel, and a column for each tap and channel.
template <class T>
class PixelWindows final : public Matrix<T> {
 public:
  explicit PixelWindows(const Images<T>& images) : images_(images) {}

  Rows<const T> in_place(const Block& block) const override;
  void copy(Rows<T> to, const Block& block, PieceList&) const override;

 private:
  Images<T> images_;
};

}  // namespace ext::host
