// What .ftz and .sat do to a value.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "isa/lanewise.h"

namespace sim::isa {

template <class T>
T flushed(T value) {
  return std::abs(value) < std::numeric_limits<T>::min() ? std::copysign(T{0}, value) : value;
}

inline Handler flush_subnormals(ptx::Type type) {
  return on_floats(type, []<class T>(T a) { return flushed(a); });
}

// Clamps to [0, 1]; NaN becomes 0.
inline Handler saturate(ptx::Type type) {
  return on_floats(type, []<class T>(T a) { return a > 0 ? std::min(a, T{1}) : T{0}; });
}

}  // namespace sim::isa
