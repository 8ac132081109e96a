// Every elementwise operation that a program can hold.
#pragma once

#include "math/binary.h"
#include "math/cast.h"
#include "math/complex.h"
#include "math/philox.h"
#include "math/ternary.h"
#include "math/unary.h"

// These loop, which a program cannot. Only the targets' loops need their text, from iterative.h.
#define EXT_ITERATIVE_OPS(OP)          \
  OP(Zeta, 2, Doubles, Same, 400)      \
  OP(GammaTail, 3, Doubles, Same, 400) \
  OP(Chebyshev, 3, Doubles, Same, 60)  \
  OP(Hermite, 3, Doubles, Same, 60)    \
  OP(Laguerre, 2, Doubles, Same, 60)   \
  OP(Legendre, 2, Doubles, Same, 60)   \
  OP(DrawGamma, 2, Words, Same, 400)   \
  OP(DrawPoisson, 2, Words, Same, 400) \
  OP(DrawBinomial, 3, Words, Same, 400)

#define EXT_MATH_OPS(OP) \
  EXT_UNARY_OPS(OP) EXT_BINARY_OPS(OP) EXT_TERNARY_OPS(OP) EXT_RANDOM_OPS(OP) EXT_ITERATIVE_OPS(OP)
