// The host's inner loops. They are compiled once for each instruction set.
#pragma once

#include "targets/kernel.h"

namespace ext::host {

// Elementwise loops run whole blocks, so that a tail goes through the same code as the rest.
constexpr int kBlock = 64;
// The elements that pass through a program together, so that its values stay in the L1 cache.
constexpr int kTile = 1024;

constexpr int kLargestElement = sizeof(math::Complex128);

struct Operand {
  const std::byte* data;
  bool is_uniform;  // one block of equal elements stands for the whole tile
};

// Four cache lines of an array's tile: where they are for the tile at position 0, and how they
// move.
struct TilePiece {
  static constexpr int kBytes = 256;

  const std::byte* address;
  int64_t element_size;
};

// A loop's share of the next tile. Only the first and last loop of a chain touch memory, which
// would idle during the others; and a burst of prefetches stalls like a load. So every loop asks
// for a few lines with each block.
struct Prefetch {
  const TilePiece* piece = nullptr;
  const TilePiece* end = nullptr;
  int pieces_per_block = 0;
};

// Works through a share, for the tile at `position`.
class Prefetcher {
 public:
  EXT_INLINE Prefetcher(const Prefetch& share, int64_t position)
      : rest_(share), position_(position) {}

  EXT_INLINE void next_block() {
    for (int i = 0; i < rest_.pieces_per_block; ++i) {
      next_piece();
    }
  }

  // For a loop that asks at its own pace.
  EXT_INLINE int pieces_per_block() const { return rest_.pieces_per_block; }
  EXT_INLINE void next_piece() {
    if (rest_.piece != rest_.end) {
      const std::byte* address = rest_.piece->address + position_ * rest_.piece->element_size;
      for (int offset = 0; offset < TilePiece::kBytes; offset += 64) {
        __builtin_prefetch(address + offset);
      }
      ++rest_.piece;
    }
  }

 private:
  Prefetch rest_;
  int64_t position_;
};

// What a loop needs to know that is the same for every tile.
struct LoopPlan {
  std::array<ValueId, 3> operands;
  Prefetch share;
};

// `out` is either one of the operands or apart from them. `next` is the next tile's position.
using TileLoop = void (*)(std::byte* out, const Operand* values, const LoopPlan& plan, int blocks,
                          int64_t next);

// Running results of a reduction. `indices` is null unless they are wanted.
struct Partials {
  std::byte* values;
  int64_t* indices;
};

struct TileOfPartials {
  alignas(64) std::byte values[kTile * kLargestElement];
  alignas(64) int64_t indices[kTile];
};

struct ReduceLoops {
  // Reduces the middle dimension of a contiguous [outer, length, inner] array.
  void (*fold)(Partials out, const std::byte* values, int outer, int length, int inner,
               const Prefetcher& ahead);
  // Combines element by element with values that all stand at one later index.
  void (*absorb)(Partials into, const std::byte* values, int64_t index, int count,
                 const Prefetcher& ahead);
  // Combines element by element with other partial results.
  void (*merge)(Partials into, Partials from, int count);
};

struct TileKernels {
  const char* instruction_set;
  // By the dtype of the last operand. Null where the operation is not defined.
  TileLoop (*math)(Op op, DType dtype);
  // A copy where the two are equal.
  TileLoop (*cast)(DType from, DType to);
  ReduceLoops (*reduce)(Reducer reducer, DType dtype);
  // first, first + step, ...
  void (*count)(int64_t* out, int64_t first, int64_t step, int blocks);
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
