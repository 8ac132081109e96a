// Cheap floating-point steps that follow one another, as a program for a machine with one
// accumulator. The accumulator is many registers wide, so a value that only the next step needs
// never leaves them, and choosing a step costs little for each element.
#pragma once

#include "targets/host/tile_kernels.h"

// What a link makes of the accumulator `x`. `a` and `b` are its operands.
#define EXT_CHAIN_STEPS(STEP)                \
  STEP(Load, a)                              \
  STEP(Add, x + a)                           \
  STEP(Sub, x - a)                           \
  STEP(SubFrom, a - x)                       \
  STEP(Mul, (x * a))                         \
  STEP(Div, x / a)                           \
  STEP(DivInto, a / x)                       \
  STEP(Square, (x * x))                      \
  STEP(Neg, -x)                              \
  STEP(Abs, abs(x))                          \
  STEP(Sqrt, sqrt(x))                        \
  STEP(Minimum, math::Minimum::apply(x, a))  \
  STEP(Maximum, math::Maximum::apply(x, a))  \
  STEP(MulAdd, math::MulAdd::apply(x, a, b)) \
  STEP(AddProduct, math::MulAdd::apply(a, b, x))

namespace ext::host {

// Save writes the accumulator to `a`. The steps on Float16 are for a chain of Float32: Widen loads
// one, Round goes there and back, and SaveHalf writes one.
enum class ChainStep : uint16_t { EXT_CHAIN_STEPS(EXT_ENUMERATOR) Save, Widen, Round, SaveHalf };

struct Link {
  ChainStep step;
  ValueId a = 0;
  ValueId b = 0;
};

using ChainLoop = void (*)(const Link* first, const Link* end, const Operand* values, int blocks,
                           const Prefetcher& share);

struct ChainLoops {
  ChainLoop floats;
  ChainLoop doubles;
  bool converts_halves;
};

namespace baseline {
extern const ChainLoops kChainLoops;
}
namespace avx2 {
extern const ChainLoops kChainLoops;
}
namespace avx512 {
extern const ChainLoops kChainLoops;
}

// Of the same instruction set as tile_kernels().
const ChainLoops& chain_loops();

}  // namespace ext::host
