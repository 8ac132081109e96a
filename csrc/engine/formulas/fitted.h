// The polynomials that scripts/fit_special.py fits.
#pragma once

#include <span>

#include "engine/graph/value.h"

namespace ext::engine {

struct Tables {
  std::span<const double> float32;
  std::span<const double> float64;
};

inline Value polynomial(Value x, Tables tables) {
  const std::span<const double> table = x.dtype == DType::Float32 ? tables.float32 : tables.float64;
  const Value t = mul_add(x, constant(x, table[0]), constant(x, table[1]));
  Value sum = constant(x, table[2]);
  for (const double coefficient : table.subspan(3)) {
    sum = mul_add(sum, t, constant(x, coefficient));
  }
  return sum;
}

}  // namespace ext::engine
