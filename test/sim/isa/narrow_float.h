// The 16-bit floating-point formats, which the host has no arithmetic for.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace sim::isa {

template <int fraction_bits>
struct NarrowFloat {
  static double widen(uint16_t bits) {
    const int magnitude = bits & ~kSign;
    if (magnitude > kInfinity) {
      return std::numeric_limits<double>::quiet_NaN();
    }
    // Subnormals have the exponent of the smallest normal numbers, but no leading one.
    const int binade = std::max(magnitude >> fraction_bits, 1) - 1;
    const int units = magnitude - (binade << fraction_bits);
    const double value = magnitude == kInfinity
                             ? std::numeric_limits<double>::infinity()
                             : units * power_of_two(binade + kMinExponent - fraction_bits);
    return (bits & kSign) != 0 ? -value : value;
  }

  // Rounds in the current <cfenv> mode.
  static uint16_t narrow(double value) {
    if (std::isnan(value)) {
      return kNaN;
    }
    const int sign = std::signbit(value) ? kSign : 0;
    if (std::isinf(value)) {
      return sign | kInfinity;
    }
    // Whatever lies beyond the range rounds as a value just short of its end does.
    const double end_of_range = power_of_two(kMaxExponent + 1) * (1 - 0x1p-30);
    value = std::clamp(value, -end_of_range, end_of_range);
    const int exponent = std::max(value == 0 ? kMinExponent : std::ilogb(value), kMinExponent);
    const int units = std::abs(std::nearbyint(value * power_of_two(fraction_bits - exponent)));
    // The leading one of `units`, or a carry out of it, adds to the exponent field.
    return sign | (((exponent - kMinExponent) << fraction_bits) + units);
  }

 private:
  static constexpr int kSign = 0x8000;
  static constexpr int kNaN = 0x7fff;
  static constexpr int kInfinity = kNaN >> fraction_bits << fraction_bits;
  static constexpr int kMaxExponent = kNaN >> fraction_bits >> 1;
  static constexpr int kMinExponent = 1 - kMaxExponent;

  static double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }
};

using Half = NarrowFloat<10>;
using BFloat16 = NarrowFloat<7>;

}  // namespace sim::isa
