// The host's inner loops. They are compiled once for each instruction set.
#pragma once

#include "targets/kernel.h"

namespace ext::host {

// Elementwise loops run whole blocks, so that a tail goes through the same code as the rest.
constexpr int kBlock = 64;
// The elements that pass through a program together, so that its values stay in the L1 cache.
constexpr int kTile = 1024;

struct Operand {
  const std::byte* data;
  bool is_uniform;  // one block of equal elements stands for the whole tile
};

// `out` is either one of the operands or apart from them.
using TileLoop = void (*)(std::byte* out, const Operand* operands, int blocks);

// Running results of a reduction. `indices` is null unless they are wanted.
struct Partials {
  std::byte* values;
  int64_t* indices;
};

struct ReduceLoops {
  // Reduces the middle dimension of a contiguous [outer, length, inner] array.
  void (*fold)(Partials out, const std::byte* values, int outer, int length, int inner);
  // Combines element by element with values that all stand at one later index.
  void (*absorb)(Partials into, const std::byte* values, int64_t index, int count);
  // Combines element by element with other partial results.
  void (*merge)(Partials into, Partials from, int count);
};

struct TileKernels {
  const char* instruction_set;
  // By the dtype of the last operand. Null where the operation is not defined.
  TileLoop (*math)(Op op, DType dtype);
  TileLoop (*cast)(DType from, DType to);
  ReduceLoops (*reduce)(Reducer reducer, DType dtype);
};

namespace baseline {
extern const TileKernels kTileKernels;
}
namespace avx2 {
extern const TileKernels kTileKernels;
}
namespace avx512 {
extern const TileKernels kTileKernels;
}

// The widest that this processor runs, as PyTorch sees it (so ATEN_CPU_CAPABILITY applies).
const TileKernels& tile_kernels();

}  // namespace ext::host
