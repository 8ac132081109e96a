// Every elementwise operation that a program can hold.
#pragma once

#include "math/binary.h"
#include "math/cast.h"
#include "math/complex.h"
#include "math/philox.h"
#include "math/ternary.h"
#include "math/unary.h"

#define EXT_MATH_OPS(OP) EXT_UNARY_OPS(OP) EXT_BINARY_OPS(OP) EXT_TERNARY_OPS(OP) EXT_RANDOM_OPS(OP)
