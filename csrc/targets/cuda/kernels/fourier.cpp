// cuFFT between contiguous arrays, with a step of device/spectra.cuh before or after it as needed.
#include <c10/util/StringUtil.h>

#include "targets/cuda/kernels/products.h"
#include "targets/cuda/kernels/small_batches.h"

namespace ext::cuda {
namespace {

// Axes are innermost first.
struct Signals {
  std::byte* memory;
  DType dtype;
  std::array<int64_t, Fourier::kMaxRank> lengths{1, 1, 1};
  std::array<int64_t, Fourier::kMaxRank> strides{};
  int64_t batch_stride = 0;

  // With `last` elements along the innermost axis.
  static Signals dense(std::byte* memory, DType dtype, const Fourier& fourier, int64_t last) {
    Signals signals{memory, dtype, {1, 1, 1}, {}, 1};
    for (int axis = 0; axis < fourier.rank; ++axis) {
      signals.lengths[axis] = axis == 0 ? last : fourier.lengths[fourier.rank - 1 - axis];
      signals.strides[axis] = signals.batch_stride;
      signals.batch_stride *= signals.lengths[axis];
    }
    return signals;
  }
};

// Into dense signals.
void arrange(Queue& queue, int64_t batch, const Signals& to, const Signals& from, double scale,
             int64_t real_length) {
  Launch launch{ceil_div(batch * to.batch_stride, kThreads)};
  launch.add(batch * to.batch_stride);
  add_divisors(launch, to.lengths[0], to.lengths[1], to.lengths[2]);
  launch.add(from.strides[0], from.strides[1], from.strides[2], from.batch_stride, from.memory,
             to.memory, std::bit_cast<uint64_t>(scale), from.lengths[0], real_length);
  queue.start(
      step_source("spectra", "arrange", c10::str("SignalArguments<", name_of(to.dtype), ">")),
      std::move(launch));
}

}  // namespace

Author run(Queue& queue, const BoundKernel& bound, const Fourier& fourier) {
  using enum Fourier::Direction;
  if (is_small_batch(*bound.kernel, fourier)) {
    transform_small_batch(queue, bound, fourier);
    return Author::Us;
  }
  const auto& [direction, rank, batch, batch_stride, lengths, strides] = fourier;
  const int64_t length = lengths[rank - 1];
  const int64_t half = length / 2 + 1;
  const auto dense = [&](int array, int64_t last) {
    return Signals::dense(bound.address_of(array), bound.kernel->arrays[array].access.dtype,
                          fourier, last);
  };
  const auto in_scratch = [&](Signals signals) {
    signals.memory =
        bound.bindings.take_scratch(fourier.batch * signals.batch_stride * size_of(signals.dtype));
    return signals;
  };

  Signals input = dense(Fourier::kInput, direction == ToReal ? half : length);
  Signals given = input;
  given.batch_stride = batch > 1 ? batch_stride : input.batch_stride;
  std::reverse_copy(strides.begin(), strides.begin() + rank, given.strides.begin());
  if (direction == ToReal || given.strides != input.strides ||
      given.batch_stride != input.batch_stride ||
      reinterpret_cast<uintptr_t>(input.memory) % size_of(complex_of(input.dtype)) != 0) {
    input = in_scratch(input);
    arrange(queue, batch, input, given, 1, direction == ToReal ? length : 0);
  }

  const Signals output = dense(Fourier::kOutput, direction == FromReal ? half : length);
  const Signals found =
      direction == FromRealToWhole ? in_scratch(dense(Fourier::kOutput, half)) : output;
  queue.gpu.transform(queue.stream,
                      {input.dtype, output.dtype, direction != Backward && direction != ToReal,
                       rank, lengths, batch, input.memory, found.memory},
                      bound.bindings.take_scratch);
  const auto scale = std::bit_cast<double>(bound.kernel->numbers[Fourier::kScale]);
  if (scale != 1 || direction == FromRealToWhole) {
    arrange(queue, batch, output, found, scale, 0);
  }
  return Author::Library;
}

}  // namespace ext::cuda
