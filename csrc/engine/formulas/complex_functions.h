// The elementary functions of a complex value. At infinities, NaN, signed zeros and branch cuts
// they follow Annex G of the C standard, and they overflow only where the result does.
#pragma once

#include "engine/graph/value.h"

namespace ext::engine {

// A complex value taken apart.
struct Parts {
  Value re;
  Value im;
};

inline Parts product(Parts a, Parts b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

Parts sqrt(Parts z);
Parts exp(Parts z);
Parts expm1(Parts z);
Parts log(Parts z);
Parts log1p(Parts z);
Parts pow(Parts base, Parts exponent);

Parts sinh(Parts z);
Parts cosh(Parts z);
Parts tanh(Parts z);
Parts asin(Parts z);
Parts acos(Parts z);
Parts acosh(Parts z);
Parts atanh(Parts z);

}  // namespace ext::engine
