// Cheap floating-point steps that follow one another become one loop of machine code, which keeps
// their values in registers. Writing it takes microseconds. It gives the bits of the steps' own
// loops, which run instead on other processors, and where the system refuses executable memory.
#pragma once

#include <memory>
#include <span>

#include "targets/host/simd/tile_kernels.h"

namespace ext::host {

struct ChainInput {
  // An earlier step's result, or a value in memory that is never, always or sometimes uniform.
  enum class Kind : uint16_t { Member, Tile, Uniform, Either };

  Kind kind = Kind::Uniform;
  ValueId value = 0;
};

// Each computes in the chain's dtype, or casts between that and Float16.
struct ChainStep {
  Op op;
  DType dtype;
  ValueId value;
  std::array<ChainInput, 3> inputs;
  uint16_t other_uses;  // with any, it is saved to the memory that its Operand points at
};

bool can_be_in_chain(Op op);

class Chain {
 public:
  // Null if the steps must run one by one.
  static std::shared_ptr<const Chain> of(std::span<const ChainStep> steps, DType dtype);

  Chain(void* code, size_t bytes) : code_(code), bytes_(bytes) {}
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;
  ~Chain();

  void run(const Operand* values, int64_t blocks, const Prefetch& share, Streams next) const {
    using Code =
        void (*)(const Operand*, int64_t, const TilePiece*, const TilePiece*, Streams, size_t);
    reinterpret_cast<Code>(code_)(values, blocks * kBlock, share.piece, share.end, next,
                                  share.pieces_per_block * sizeof(TilePiece));
  }

 private:
  void* code_;
  size_t bytes_;
};

}  // namespace ext::host
