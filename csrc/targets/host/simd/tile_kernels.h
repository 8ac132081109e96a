// The host's inner loops. They are compiled once for each instruction set.
#pragma once

#include "targets/ir/kernel.h"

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

// Four cache lines of one array's tile.
struct TilePiece {
  static constexpr int kBytes = 256;

  int stream;
  int offset;
};

// Where the next tile begins in each array that is prefetched.
using Streams = const std::byte* const*;

// A loop's share of the next tile. Only a program's first and last loop touch memory, which
// would idle during the others; and a burst of prefetches stalls like a load. So every loop asks
// for a few lines with each block.
struct Prefetch {
  const TilePiece* piece = nullptr;
  const TilePiece* end = nullptr;
  int pieces_per_block = 0;
};

// Works through a share.
class Prefetcher {
 public:
  EXT_INLINE Prefetcher(const Prefetch& share, Streams next) : rest_(share), next_(next) {}

  EXT_INLINE void next_block() {
    for (int i = 0; rest_.piece != rest_.end && i < rest_.pieces_per_block; ++i, ++rest_.piece) {
      const std::byte* address = next_[rest_.piece->stream] + rest_.piece->offset;
      for (int offset = 0; offset < TilePiece::kBytes; offset += 64) {
        __builtin_prefetch(address + offset);
      }
    }
  }

 private:
  Prefetch rest_;
  Streams next_;
};

// What a loop needs to know that is the same for every tile.
struct LoopPlan {
  std::array<ValueId, 3> operands;
  Prefetch share;
};

// `out` is either one of the operands or apart from them.
using TileLoop = void (*)(std::byte* out, const Operand* values, const LoopPlan& plan, int blocks,
                          Streams next);

// Running results of a reduction. `indices` is null unless they are wanted.
struct Partials {
  std::byte* values;
  int64_t* indices;
};

struct TileOfPartials {
  alignas(64) std::byte values[kTile * kLargestElement];
  alignas(64) int64_t indices[kTile];
};

// A run of values is combined into so many lanes, and then their halves. It is the same for every
// instruction set and for generated code, so that all of them add in one order.
constexpr int fold_lanes(size_t element_size) {
  return element_size >= 8 ? 16 : element_size == 4 ? 32 : 64;
}

// A shorter row is combined in order; these as neighbours, for as long as they pair up.
constexpr bool folds_in_pairs(int length) { return length == 2 || length % 8 == 0; }

struct ReduceLoops {
  // Reduces the middle dimension of a contiguous [outer, length, inner] array.
  void (*fold)(Partials out, const std::byte* values, int outer, int length, int inner,
               const Prefetcher& ahead);
  // As `fold` does it for a long run, for the last tile of a row however short that is.
  void (*fold_tile)(Partials out, const std::byte* values, int length, const Prefetcher& ahead);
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
