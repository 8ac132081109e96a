#include "targets/cuda/compile/variant.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <bit>

#include "targets/cuda/device/steps.cuh"

namespace ext::cuda {
namespace {

int map_width(const Program& body) {
  int widest = 1;
  for (const Instruction& instruction : body.code) {
    widest = std::max(widest, moves_memory(instruction.op) ? size_of(instruction.dtype) : 1);
  }
  // Wider runs of a longer program cost more in registers and compile time than they gain.
  const int limit = body.code.size() <= 16 ? 16 : body.code.size() <= 64 ? 8 : 4;
  return std::min(16 / widest, limit);
}

// A square, unless the array is narrower than that.
int first_shift_of_tile(int64_t first, int64_t second) {
  const auto shift_for = [](int64_t size) {
    return std::clamp(static_cast<int>(std::bit_width(static_cast<uint64_t>(size - 1))), 2,
                      kTurnedTileShift / 2);
  };
  return first < second ? shift_for(first) : kTurnedTileShift - shift_for(second);
}

Turning turning_of(const Kernel& kernel, const Sizes& shape) {
  Turning turning;
  if (shape.size() < 2) {
    return turning;
  }
  for (const Instruction& load : kernel.body.code) {
    if (load.op != Op::Load || load.slot >= turning.slots.size()) {
      continue;
    }
    const Sizes strides = kernel.body.accesses[load.slot].layout.strides_in(shape);
    const int across = std::ranges::find(strides, 1) - strides.begin();
    if (std::abs(strides[0]) > 1 && across < std::ssize(shape) &&
        (turning.across == 0 || turning.across == across)) {
      turning.across = across;
      turning.slots.set(load.slot);
    }
  }
  if (turning.across == 0) {
    return turning;
  }
  const int64_t first = shape[0];
  const int64_t second = shape[turning.across];
  turning.first_shift = first_shift_of_tile(first, second);
  const int64_t padded = round_up(first, 1 << turning.first_shift) *
                         round_up(second, 1 << (kTurnedTileShift - turning.first_shift));
  // A few tiles may be nearly empty, so that a small input needs the kernel of a large one.
  constexpr int64_t kFewTiles = 16;
  const bool pays = padded / 3 < first * second ||
                    kernel.numel / (first * second) <= (kFewTiles << kTurnedTileShift) / padded;
  return pays ? turning : Turning();
}

}  // namespace

Sizes shape_of(const Program& program, int64_t numel) {
  CommonShape shape;
  shape.include(Layout::contiguous(numel));
  for (const Access& access : program.accesses) {
    TORCH_INTERNAL_ASSERT(shape.include(access.layout));
  }
  return numel == 1 ? Sizes{1} : shape.sizes();
}

int code_size(const Instruction& instruction) {
  const Op op = instruction.op;
  if (moves_memory(op)) {
    return 2;
  }
  // These bring a long way round for large arguments.
  const int size = cost_of(op) + (op == Op::Sin || op == Op::Cos || op == Op::Tan ? 40 : 0);
  return size > 1 && size_of(instruction.dtype) >= 8 ? 2 * size : size;
}

int code_size(const Program& program) {
  int size = 0;
  for (const Instruction& instruction : program.code) {
    size += code_size(instruction);
  }
  return size;
}

bool is_heavy(const Program& program, size_t steps) {
  return code_size(program) * ceil_div(steps, 2) > kLightCode;
}

Variant variant_for(const Kernel& kernel, const Bindings& bindings, size_t steps) {
  // Room for 8 dimensions at least, so that ordinary shapes never need another kernel.
  constexpr int kRankStep = 8;
  const Sizes shape = shape_of(kernel.body, kernel.numel);
  size_t rank = shape.size();
  Variant variant{
      .width = 1, .wide_indices = bindings.wide_indices, .is_heavy = is_heavy(kernel.body, steps)};
  if (const Folding* folding = kernel.folding()) {
    rank = std::max(rank, shape_of(folding->finish, kernel.results()).size());
    variant.width = kReduceWidth;
  } else if (kernel.as<Scatter>() == nullptr && !variant.is_heavy) {
    variant.width = map_width(kernel.body);
    variant.turning = steps == 1 ? turning_of(kernel, shape) : Turning();
  }
  variant.max_rank = round_up(rank, kRankStep);
  return variant;
}

}  // namespace ext::cuda
