// Distributions that take any number of draws for one sample. Operands and results are the bits of
// doubles, but for the last operand: an element's own 64 random bits, which seed its draws.
#pragma once

#include "math/incomplete_gamma.h"

namespace ext::math {

// SplitMix64, of Steele, Lea and Flood, "Fast splittable pseudorandom number generators".
struct Draws {
  UInt64 state;

  // Between 0 and 1, and neither of them.
  EXT_INLINE Float64 fraction() {
    UInt64 bits = state += 0x9E3779B97F4A7C15ULL;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
    return (Float64(Int64((bits ^ (bits >> 31)) >> 12)) + 0.5) * 0x1p-52;
  }

  // By Marsaglia's polar method.
  EXT_INLINE Float64 normal() {
    for (;;) {
      const Float64 u = 2 * fraction() - 1;
      const Float64 v = 2 * fraction() - 1;
      if (const Float64 square = u * u + v * v; square < 1) {
        return u * sqrt(-2 * log(square) / square);
      }
    }
  }
};

// Marsaglia and Tsang, "A simple method for generating gamma variables".
EXT_APART Float64 draw_gamma(Float64 shape, Draws draws) {
  if (!(shape > 0 && shape < highest<Float64>())) {
    return shape < 0 ? 0 : shape;
  }
  const Float64 scale = shape < 1 ? exp(log(draws.fraction()) / shape) : 1;
  const Float64 centre = shape + (shape < 1 ? 2.0 / 3 : -1.0 / 3);
  const Float64 spread = 1 / (3 * sqrt(centre));
  for (;;) {
    const Float64 z = draws.normal();
    const Float64 root = 1 + spread * z;
    const Float64 cube = root * root * root;
    const Float64 u = draws.fraction();
    if (root > 0 && (u < 1 - 0.0331 * (z * z) * (z * z) ||
                     log(u) < z * z / 2 + centre * (1 - cube + log(cube)))) {
      return scale * centre * cube;
    }
  }
}

// The logarithm of the chance of `count` events where `mean` are expected. No large terms cancel.
EXT_APART Float64 log_poisson_density(Float64 count, Float64 mean) {
  if (count < 10) {
    Float64 factorial = 1;
    for (int k = 2; k <= count; ++k) {
      factorial *= k;
    }
    return count * log(mean) - mean - log(factorial);
  }
  const Float64 s = (mean - count) / count;
  const Float64 excess = s * s < 0.09 ? excess_over_log1p(s) : s - log(mean / count);
  return -count * excess - stirlings_error(1 / count) - log(6.283185307179586 * count) / 2;
}

// Walks up from the chance of 0. ratio(k) takes the chance of k - 1 to that of k.
template <class Ratio>
EXT_INLINE Float64 draw_by_inversion(Float64 chance, Draws draws, Ratio ratio) {
  Float64 rest = draws.fraction();
  Float64 count = 0;
  while ((rest -= chance) > 0) {
    chance *= ratio(count + 1);
    // Rounding can leave a rest beyond the last count that has a chance.
    if (!(chance > 0x1p-64)) {
      break;
    }
    ++count;
  }
  return count;
}

// Hörmann, "The transformed rejection method for generating Poisson random variables", and "The
// generation of binomial random variates", for a mean of 10 or more.
struct TransformedRejection {
  Float64 a;
  Float64 b;
  Float64 centre;
  Float64 sure_below;
  Float64 hat;
  Float64 most;

  template <class LogChance>
  EXT_INLINE Float64 draw(Draws draws, LogChance log_chance) const {
    for (;;) {
      const Float64 u = draws.fraction() - 0.5;
      const Float64 v = draws.fraction();
      const Float64 margin = 0.5 - (u < 0 ? -u : u);
      const Float64 count = floor((2 * a / margin + b) * u + centre);
      if (count >= 0 && count <= most &&
          ((margin >= 0.07 && v <= sure_below) ||
           log(v * hat / (a / (margin * margin) + b)) <= log_chance(count))) {
        return count;
      }
    }
  }
};

// Above it, a double cannot tell a sample from its mean.
constexpr Float64 kLargestMean = 0x1p110;

EXT_APART Float64 draw_poisson(Float64 mean, Draws draws) {
  if (!(mean > 0 && mean < kLargestMean)) {
    return mean;
  }
  if (mean < 10) {
    return draw_by_inversion(exp(-mean), draws, [&](Float64 k) { return mean / k; });
  }
  const Float64 b = 0.931 + 2.53 * sqrt(mean);
  return TransformedRejection{
      0.02483 * b - 0.059, b, mean + 0.43, 0.9277 - 3.6224 / (b - 2), 1.1239 + 1.1328 / (b - 3.4),
      highest<Float64>()}
      .draw(draws, [&](Float64 count) { return log_poisson_density(count, mean); });
}

// For a chance of a half at most.
EXT_APART Float64 draw_binomial(Float64 trials, Float64 chance, Draws draws) {
  const Float64 mean = trials * chance;
  if (!(mean > 0 && mean < kLargestMean)) {
    return mean;
  }
  if (mean < 10) {
    const Float64 odds = chance / (1 - chance);
    return draw_by_inversion(exp(trials * log1p(-chance)), draws,
                             [&](Float64 k) { return odds * (trials - k + 1) / k; });
  }
  const Float64 deviation = sqrt(mean * (1 - chance));
  const Float64 b = 1.15 + 2.53 * deviation;
  // Up to a factor, it is the chance of so many hits times that of the misses.
  const auto log_weight = [&](Float64 count) {
    return log_poisson_density(count, mean) + log_poisson_density(trials - count, trials - mean);
  };
  return TransformedRejection{
      0.0248 * b + 0.01 * chance - 0.0873, b,     mean + 0.5, 0.92 - 4.2 / b,
      (2.83 + 5.1 / b) * deviation,        trials}
      .draw(draws,
            [&](Float64 count) { return log_weight(count) - log_weight(floor(mean + chance)); });
}

struct DrawGamma {
  static EXT_INLINE UInt64 apply(UInt64 shape, UInt64 seed) {
    return from_bits<UInt64>(draw_gamma(from_bits<Float64>(shape), {seed}));
  }
};

struct DrawPoisson {
  static EXT_INLINE UInt64 apply(UInt64 mean, UInt64 seed) {
    return from_bits<UInt64>(draw_poisson(from_bits<Float64>(mean), {seed}));
  }
};

struct DrawBinomial {
  static EXT_INLINE UInt64 apply(UInt64 count, UInt64 probability, UInt64 seed) {
    const auto trials = from_bits<Float64>(count);
    const auto chance = from_bits<Float64>(probability);
    if (trials <= 0 || chance <= 0 || chance >= 1) {
      return trials <= 0 || chance <= 0 ? 0 : count;
    }
    const Float64 rarer = draw_binomial(floor(trials), chance > 0.5 ? 1 - chance : chance, {seed});
    return from_bits<UInt64>(chance > 0.5 ? trials - rarer : rarer);
  }
};

}  // namespace ext::math
