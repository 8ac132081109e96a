// A convolution is products with the wide images unfolded: each tap of each narrow position is
// spelt out.
#include "targets/cuda/compile/sources.h"
#include "targets/cuda/kernels/products.h"
#include "targets/ir/scratch_parts.h"

namespace ext::cuda {
namespace {

using enum Convolution::Result;

// The matrices of one group. With channels last, a pixel of any image is a row of `unfolded` and of
// `narrow`. Otherwise it is a column, and each image has matrices of its own.
class Unfolding {
 public:
  Unfolding(const BoundKernel& bound, const Convolution& convolution)
      : bound_(bound), shape_(convolution), landing_(bound), parts_(bound.bindings.scratch) {
    parts_.take(landing_.scratch_bytes());
    unfolded_ =
        parts_.take(shape_.images * shape_.groups * depth_ * pixels_ * size_of(unfolded_dtype()));
    if (shape_.result == Weight && !shape_.has_channels_last && shape_.images > 1) {
      joined_ = parts_.take(shape_.images * shape_.groups * shape_.narrow_channels * pixels_ *
                            size_of(dtype_));
    }
  }

  size_t scratch_bytes() const { return parts_.bytes(); }

  void run(Queue& queue) {
    std::byte* const first = bound_.address_of(Convolution::kFirst);
    std::byte* const second = bound_.address_of(Convolution::kSecond);
    if (shape_.result == Narrow) {
      unfold(queue, shape_, first, unfolded_, /*joins_images=*/false);
      multiply_by_pixels(
          queue, landing_.dtype(), by_pixels(unfolded_, depth_), weight(second).transposed(),
          by_pixels(landing_.place(), shape_.narrow_channels), shape_.narrow_channels, depth_);
    } else if (shape_.result == Wide) {
      multiply_by_pixels(queue, unfolded_dtype(), by_pixels(first, shape_.narrow_channels),
                         weight(second), by_pixels(unfolded_, depth_), depth_,
                         shape_.narrow_channels);
      fold(queue);
    } else {
      find_weight(queue, first, second);
    }
    finish(queue, landing_);
  }

 private:
  DType unfolded_dtype() const { return shape_.result == Wide ? compute_dtype(dtype_) : dtype_; }
  int64_t images_in_a_matrix() const { return shape_.has_channels_last ? shape_.images : 1; }

  // As [pixels, channels].
  Batch by_pixels(std::byte* memory, int64_t channels) const {
    const int64_t groups = shape_.groups;
    return shape_.has_channels_last
               ? Batch{{memory, groups * channels, 1}, Layout::of({{groups, channels}})}
               : Batch::dense(memory, shape_.images * groups, channels, pixels_).transposed();
  }

  // As [narrow's channels, depth].
  Batch weight(std::byte* memory) const {
    return {{memory, depth_, 1},
            Layout::of({{shape_.groups, shape_.narrow_channels * depth_},
                        {shape_.images / images_in_a_matrix(), 0}})};
  }

  void multiply_by_pixels(Queue& queue, DType result, const Batch& a, const Batch& b,
                          const Batch& c, int64_t columns, int64_t depth) const {
    const int64_t rows = images_in_a_matrix() * pixels_;
    shape_.has_channels_last ? multiply(queue, {dtype_, result, rows, columns, depth}, a, b, c)
                             : multiply(queue, {dtype_, result, columns, rows, depth},
                                        b.transposed(), a.transposed(), c.transposed());
  }

  // The sum runs over the pixels of all images, so those must be one dimension.
  void find_weight(Queue& queue, std::byte* wide, std::byte* narrow) const {
    const int64_t groups = shape_.groups;
    const int64_t channels = shape_.narrow_channels;
    const int64_t length = shape_.images * pixels_;
    unfold(queue, shape_, wide, unfolded_, /*joins_images=*/true);
    if (joined_ != nullptr) {
      Convolution one_tap = shape_;
      one_tap.wide_channels = channels;
      one_tap.axes = {{{}, {}, {.wide = pixels_, .narrow = pixels_}}};
      unfold(queue, one_tap, std::exchange(narrow, joined_), joined_, /*joins_images=*/true);
    }
    const auto joined = [&](std::byte* memory, int64_t width) {
      return shape_.has_channels_last ? by_pixels(memory, width)
                                      : Batch::dense(memory, groups, width, length).transposed();
    };
    multiply(queue, {dtype_, landing_.dtype(), channels, depth_, length},
             joined(narrow, channels).transposed(), joined(unfolded_, depth_),
             Batch::dense(landing_.place(), groups, channels, depth_));
  }

  void unfold(Queue& queue, const Convolution& shape, const std::byte* wide, std::byte* to,
              bool joins_images) const {
    const int64_t count = shape.images * shape.groups * shape.wide_channels *
                          volume(shape.axes, &Convolution::Axis::taps) * pixels_;
    start(queue, shape, count, wide, to, joins_images);
  }

  void fold(Queue& queue) const {
    start(queue, shape_, bound_.kernel->numel, landing_.place(), unfolded_,
          landing_.dtype() == dtype_);
  }

  // See device/convolve.cuh.
  void start(Queue& queue, const Convolution& shape, int64_t threads, const std::byte* wide,
             const std::byte* unfolded, bool option) const {
    Launch launch{ceil_div(threads, kThreads)};
    launch.add(threads, wide, unfolded, shape.has_channels_last, option);
    add_divisors(launch, shape.images, shape.groups, shape.wide_channels);
    for (const auto& axis : shape.axes) {
      add_axis(launch, axis);
    }
    queue.start_step([&] { return source_of(*bound_.kernel, shape_); }, std::move(launch));
  }

  const BoundKernel& bound_;
  const Convolution& shape_;
  const DType dtype_ = bound_.kernel->arrays[Convolution::kFirst].access.dtype;
  const int64_t pixels_ = volume(shape_.axes, &Convolution::Axis::narrow);
  const int64_t depth_ = shape_.wide_channels * volume(shape_.axes, &Convolution::Axis::taps);
  Landing landing_;
  ScratchParts parts_;
  std::byte* unfolded_;
  std::byte* joined_ = nullptr;
};

}  // namespace

size_t scratch_bytes_for(const BoundKernel& bound, const Convolution& convolution) {
  return Unfolding(bound, convolution).scratch_bytes();
}

void run(Queue& queue, const BoundKernel& bound, const Convolution& convolution) {
  Unfolding(bound, convolution).run(queue);
}

}  // namespace ext::cuda
