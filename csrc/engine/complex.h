// Operations on complex values, spelt out in real steps.
#pragma once

#include "engine/value.h"

namespace ext::engine {

Value apply_complex(Op op, std::initializer_list<Value> operands);

}  // namespace ext::engine
