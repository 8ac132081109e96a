// Operations on complex values, spelt out in real steps.
#pragma once

#include "engine/graph/value.h"

namespace ext::engine {

Value apply_complex(Op op, std::initializer_list<Value> operands);

// These have no Op, since they are formulas for real values too.
Value complex_asinh(Value z);
Value complex_acosh(Value z);

}  // namespace ext::engine
