// Operations on complex values, spelt out in real steps.
#pragma once

#include "engine/graph/value.h"

namespace ext::engine {

// These have no Op, since they are formulas for real values too.
Value complex_asinh(Value z);
Value complex_acosh(Value z);

}  // namespace ext::engine
