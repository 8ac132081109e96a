// A convolution is products with the wide images unfolded: each tap of each narrow position is
// spelt out. Where a group has too few channels for a product, our own kernels do it all.
#include <bit>

#include "targets/cuda/compile/sources.h"
#include "targets/cuda/kernels/products.h"
#include "targets/ir/scratch_parts.h"

namespace ext::cuda {
namespace {

using enum Convolution::Result;
using Axis = Convolution::Axis;

// Whole images, or a band of one: narrow pixels, and the wide ones that they are folded to.
struct Chunk {
  int64_t first_image;
  int64_t images;
  int64_t first_pixel;
  int64_t pixels;
  int64_t first_place;
  int64_t places;
};

// What both ways have in common.
class Convolver {
 public:
  size_t scratch_bytes() const { return parts_.bytes(); }

 protected:
  Convolver(const BoundKernel& bound, const Convolution& convolution)
      : bound_(bound), shape_(convolution), landing_(bound), parts_(bound.bindings.scratch) {
    parts_.take(landing_.scratch_bytes());
  }

  std::byte* first() const { return bound_.address_of(Convolution::kFirst); }
  std::byte* second() const { return bound_.address_of(Convolution::kSecond); }
  bool rounds() const { return landing_.dtype() == dtype_; }
  Chunk whole() const { return {0, shape_.images, 0, pixels_, 0, places_}; }

  // A WindowArguments of device/convolve.cuh.
  Launch launch_of(const Convolution& shape, const Chunk& chunk, int64_t threads,
                   const std::byte* from, std::byte* to, bool option) const {
    const bool is_wide = has_wide_indices(bound_, shape_);
    Launch launch{ceil_div(threads, kThreads)};
    launch.add(threads, from, second(), to, option, chunk.first_pixel, chunk.first_place,
               shape.has_channels_last);
    for (const int64_t size : {chunk.pixels, chunk.places, chunk.images, shape.groups,
                               shape.wide_channels, shape.narrow_channels}) {
      write_divisor(launch.words, size, is_wide);
    }
    for (const Axis& axis : shape.axes) {
      add_axis(launch, axis, is_wide);
    }
    return launch;
  }

  void start(Queue& queue, Launch launch) const {
    queue.start_step([&] { return source_of(bound_, shape_); }, std::move(launch));
  }

  // Of a weight's gradient, from [element, part] to its place.
  void add_parts(Queue& queue, const std::byte* parts, int64_t count) const {
    const auto team = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min<int64_t>(count, 32)));
    queue.start(convolution_step(bound_, shape_, "add_parts"),
                launch_of(shape_, {0, 1, 0, count, 0, team}, bound_.kernel->numel * team, parts,
                          landing_.place(), rounds()));
  }

  const BoundKernel& bound_;
  const Convolution& shape_;
  const DType dtype_ = bound_.kernel->arrays[Convolution::kFirst].access.dtype;
  const DType sum_dtype_ = compute_dtype(dtype_);
  const int64_t pixels_ = volume(shape_.axes, &Axis::narrow);
  const int64_t places_ = volume(shape_.axes, &Axis::wide);
  const int64_t depth_ = shape_.wide_channels * volume(shape_.axes, &Axis::taps);
  Landing landing_;
  ScratchParts parts_;
};

class Direct : public Convolver {
 public:
  Direct(const BoundKernel& bound, const Convolution& convolution) : Convolver(bound, convolution) {
    if (shape_.result == Weight) {
      // Enough threads, loops of some hundred steps in both kernels, and parts that take less
      // memory than the images.
      const int64_t length = shape_.images * pixels_;
      const int64_t to_fill = std::min<int64_t>(256, length * bound.kernel->numel >> 17);
      count_ = ceil_div(length, std::max({to_fill, 2 * depth_, length >> 14}));
      sums_ = parts_.take(bound.kernel->numel * count_ * size_of(sum_dtype_));
    }
  }

  void run(Queue& queue) {
    const int64_t numel = bound_.kernel->numel;
    if (shape_.result == Weight) {
      start(queue, launch_of(shape_, {0, shape_.images, 0, count_, 0, 1}, numel * count_, first(),
                             sums_, false));
      add_parts(queue, sums_, count_);
    } else {
      start(queue, launch_of(shape_, whole(), numel, first(), landing_.place(), rounds()));
    }
    finish(queue, landing_);
  }

 private:
  int64_t count_ = 1;
  std::byte* sums_ = nullptr;
};

// With channels last, a pixel of any image is a row of a group's matrices. Otherwise it is a
// column, and each image has matrices of its own.
class Unfolding : public Convolver {
 public:
  Unfolding(const BoundKernel& bound, const Convolution& convolution)
      : Convolver(bound, convolution) {
    const int64_t most = std::ranges::max(chunks_, {}, pixels_in).pixels * chunks_[0].images;
    unfolded_ = parts_.take(is_in_place_ ? 0 : most * unfolded_bytes());
    joined_ = parts_.take(joins(chunks_[0]) ? most * joined_bytes() : 0);
    sums_ = parts_.take(adds_apart() ? bound.kernel->numel * size_of(sum_dtype_) : 0);
  }

  void run(Queue& queue) {
    for (const Chunk& chunk : chunks_) {
      shape_.result == Narrow ? find_narrow(queue, chunk)
      : shape_.result == Wide ? find_wide(queue, chunk)
                              : add_to_weight(queue, chunk);
    }
    if (adds_apart()) {
      add_parts(queue, sums_, 1);
    }
    finish(queue, landing_);
  }

 private:
  static int64_t pixels_in(const Chunk& chunk) { return chunk.images * chunk.pixels; }
  // Both are for a pixel.
  int64_t unfolded_bytes() const {
    return shape_.groups * depth_ * size_of(shape_.result == Wide ? sum_dtype_ : dtype_);
  }
  int64_t joined_bytes() const { return shape_.groups * shape_.narrow_channels * size_of(dtype_); }
  // A weight's sums run over the pixels of all images, so those must be one dimension.
  bool joins(const Chunk& chunk) const {
    return shape_.result == Weight && !shape_.has_channels_last && chunk.images > 1;
  }
  bool adds_apart() const {
    return shape_.result == Weight && chunks_.size() > 1 && landing_.dtype() != sum_dtype_;
  }

  // Their scratch is within the inputs' size, unless those are small.
  std::vector<Chunk> divide() const {
    constexpr int64_t kSmallBytes = 8 << 20;
    constexpr int64_t kAlignedPixels = 64;
    int64_t bytes = shape_.result == Weight && is_half(dtype_)
                        ? -bound_.kernel->numel * size_of(sum_dtype_)
                        : 0;
    for (const Array& input : bound_.kernel->arrays) {
      bytes += input.access.layout.numel() * size_of(dtype_) - ScratchParts::kAlignment;
    }
    const int64_t fitting =
        std::max(bytes, kSmallBytes) / (unfolded_bytes() + (joins(whole()) ? joined_bytes() : 0));
    const int64_t band = std::max(kAlignedPixels, fitting / kAlignedPixels * kAlignedPixels);
    const int64_t images = is_in_place_ ? shape_.images : std::max<int64_t>(1, fitting / pixels_);
    std::vector<Chunk> chunks;
    for (int64_t image = 0; image < shape_.images; image += images) {
      if (is_in_place_ || std::max(band, fitting) >= pixels_) {
        chunks.push_back({image, std::min(images, shape_.images - image), 0, pixels_, 0, places_});
      } else if (shape_.result == Wide) {
        add_overlapping_bands(chunks, image, band);
      } else {
        for (int64_t pixel = 0; pixel < pixels_; pixel += band) {
          chunks.push_back({image, 1, pixel, std::min(band, pixels_ - pixel), 0, places_});
        }
      }
    }
    return chunks;
  }

  // Whole wide rows, each with all narrow rows that meet them.
  void add_overlapping_bands(std::vector<Chunk>& chunks, int64_t image, int64_t band) const {
    const Axis& axis = *std::ranges::find_if(
        shape_.axes, [](const Axis& each) { return each.wide > 1 || each.narrow > 1; });
    const int64_t row_pixels = pixels_ / axis.narrow;
    const int64_t row_places = places_ / axis.wide;
    const int64_t overlap = (axis.taps - 1) * axis.dilation;
    const int64_t rows = std::max(band / row_pixels * axis.stride - overlap, overlap + 1);
    const auto within = [&](int64_t row) { return std::clamp<int64_t>(row, 0, axis.narrow - 1); };
    for (int64_t row = 0; row < axis.wide; row += rows) {
      const int64_t end = std::min(row + rows, axis.wide);
      const int64_t last = within((end - 1 + axis.padding) / axis.stride);
      const int64_t from =
          std::min(last, within(ceil_div(row + axis.padding - overlap, axis.stride)));
      chunks.push_back({image, 1, from * row_pixels, (last + 1 - from) * row_pixels,
                        row * row_places, (end - row) * row_places});
    }
  }

  // As [pixels, channels], of dense images.
  Batch by_pixels(std::byte* memory, int64_t images, int64_t channels, int64_t pixels) const {
    const int64_t groups = shape_.groups;
    return shape_.has_channels_last
               ? Batch{{memory, groups * channels, 1}, Layout::of({{groups, channels}})}
               : Batch::dense(memory, images * groups, channels, pixels).transposed();
  }

  Batch narrow_of(std::byte* memory, DType dtype, const Chunk& chunk) const {
    const int64_t channels = shape_.groups * shape_.narrow_channels;
    const int64_t offset = chunk.first_image * channels * pixels_ +
                           chunk.first_pixel * (shape_.has_channels_last ? channels : 1);
    return by_pixels(memory + offset * size_of(dtype), chunk.images, shape_.narrow_channels,
                     pixels_);
  }

  std::byte* wide_of(std::byte* memory, DType dtype, const Chunk& chunk) const {
    return memory +
           chunk.first_image * shape_.groups * shape_.wide_channels * places_ * size_of(dtype);
  }

  // As [narrow's channels, depth].
  Batch weight(const Chunk& chunk) const {
    return {{second(), depth_, 1},
            Layout::of({{shape_.groups, shape_.narrow_channels * depth_},
                        {shape_.has_channels_last ? 1 : chunk.images, 0}})};
  }

  Gemm gemm(DType result, int64_t rows, int64_t columns, int64_t depth, bool adds = false) const {
    return {.dtype = dtype_,
            .result_dtype = result,
            .rows = rows,
            .columns = columns,
            .depth = depth,
            .adds = adds,
            // A plain filter of a signal would gain nothing.
            .allows_tf32 =
                shape_.allows_tf32 != 0 && shape_.wide_channels * shape_.narrow_channels > 1};
  }

  void multiply_by_pixels(Queue& queue, const Chunk& chunk, DType result, const Batch& a,
                          const Batch& b, const Batch& c, int64_t columns, int64_t depth) const {
    shape_.has_channels_last
        ? multiply(queue, gemm(result, pixels_in(chunk), columns, depth), a, b, c)
        : multiply(queue, gemm(result, columns, chunk.pixels, depth), b.transposed(),
                   a.transposed(), c.transposed());
  }

  std::byte* unfold(Queue& queue, const Chunk& chunk) const {
    if (is_in_place_) {
      return first();
    }
    start(queue, launch_of(shape_, chunk, pixels_in(chunk) * shape_.groups * depth_,
                           wide_of(first(), dtype_, chunk), unfolded_, joins(chunk)));
    return unfolded_;
  }

  void find_narrow(Queue& queue, const Chunk& chunk) const {
    multiply_by_pixels(queue, chunk, landing_.dtype(),
                       by_pixels(unfold(queue, chunk), chunk.images, depth_, chunk.pixels),
                       weight(chunk).transposed(),
                       narrow_of(landing_.place(), landing_.dtype(), chunk), shape_.narrow_channels,
                       depth_);
  }

  void find_wide(Queue& queue, const Chunk& chunk) const {
    std::byte* const wide = wide_of(landing_.place(), landing_.dtype(), chunk);
    multiply_by_pixels(
        queue, chunk, is_in_place_ ? landing_.dtype() : sum_dtype_,
        narrow_of(first(), dtype_, chunk), weight(chunk),
        by_pixels(is_in_place_ ? wide : unfolded_, chunk.images, depth_, chunk.pixels), depth_,
        shape_.narrow_channels);
    if (!is_in_place_) {
      start(queue, launch_of(shape_, chunk,
                             chunk.images * chunk.places * shape_.groups * shape_.wide_channels,
                             unfolded_, wide, rounds()));
    }
  }

  void add_to_weight(Queue& queue, const Chunk& chunk) const {
    const int64_t channels = shape_.narrow_channels;
    const int64_t length = pixels_in(chunk);
    Batch narrow = narrow_of(second(), dtype_, chunk);
    if (joins(chunk)) {
      Convolution one_tap = shape_;
      one_tap.wide_channels = channels;
      one_tap.axes = {{{}, {}, {.wide = pixels_, .narrow = pixels_}}};
      start(queue, launch_of(one_tap, chunk, length * shape_.groups * channels, narrow.first.memory,
                             joined_, true));
      narrow = by_pixels(joined_, 1, channels, length);
    }
    multiply(
        queue,
        gemm(adds_apart() ? sum_dtype_ : landing_.dtype(), channels, depth_, length,
             /*adds=*/&chunk != chunks_.data()),
        narrow.transposed(), by_pixels(unfold(queue, chunk), 1, depth_, length),
        Batch::dense(adds_apart() ? sums_ : landing_.place(), shape_.groups, channels, depth_));
  }

  // With one tap for each pixel, the images are their own unfolding.
  const bool is_in_place_ =
      !joins(whole()) && std::ranges::all_of(shape_.axes, [](const Axis& axis) {
        return axis.taps == 1 && axis.stride == 1 && axis.padding == 0 && axis.wide == axis.narrow;
      });
  const std::vector<Chunk> chunks_ = divide();
  std::byte* unfolded_;
  std::byte* joined_;
  std::byte* sums_;
};

}  // namespace

size_t scratch_bytes_for(const BoundKernel& bound, const Convolution& convolution) {
  return is_direct(convolution) ? Direct(bound, convolution).scratch_bytes()
                                : Unfolding(bound, convolution).scratch_bytes();
}

void run(Queue& queue, const BoundKernel& bound, const Convolution& convolution) {
  is_direct(convolution) ? Direct(bound, convolution).run(queue)
                         : Unfolding(bound, convolution).run(queue);
}

}  // namespace ext::cuda
