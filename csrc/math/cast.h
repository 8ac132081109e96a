// Conversions between types. The half types convert only to and from Float32, and each target
// supplies those of Float16.
#pragma once

#include "math/scalar.h"

namespace ext::math {

// C++ leaves NaN and values out of range undefined. These are the answers that PyTorch gives on
// x86, so that every target agrees with CPU.
template <class To, class From>
EXT_INLINE To truncate_to_integer(From x) {
  if constexpr (kSame<To, UInt64>) {
    const bool upper_half = x >= From(0x1p63);
    const auto low = UInt64(truncate_to_integer<Int64>(select(upper_half, x - From(0x1p63), x)));
    return select(upper_half, low ^ (1ULL << 63), low);
  } else if constexpr (kSame<To, Int64> || kSame<To, Int32>) {
    const auto limit = From(sizeof(To) == 8 ? 0x1p63 : 0x1p31);
    return To(select((x > -limit) & (x < limit), x, -limit));
  } else if constexpr (kSame<To, UInt32> || kSame<To, UInt8>) {
    return To(truncate_to_integer<Int64>(x));
  } else {
    return To(truncate_to_integer<Int32>(x));
  }
}

EXT_INLINE BFloat16 round_to_bfloat16(Float32 x) {
  const auto bits = from_bits<UInt32>(x);
  const UInt32 nearest_even = (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
  return BFloat16(select(is_nan(x), 0x7fc0U, nearest_even));
}

template <class To>
struct Cast {
  template <class From>
  static EXT_INLINE To apply(From x) {
    if constexpr (kSame<From, BFloat16>) {
      return from_bits<Float32>(UInt32(x) << 16);
    } else if constexpr (kSame<To, BFloat16>) {
      return round_to_bfloat16(x);
    } else if constexpr (Integer<To> && !Integer<From>) {
      return truncate_to_integer<To>(x);
    } else {
      return To(x);
    }
  }
};

}  // namespace ext::math
