// What math/ needs from the CUDA target. NVRTC declares the floating-point functions itself.
#pragma once

#include "math/iterative.h"
#include "math/ops.h"
#include "math/reducers.h"
#include "math/search.h"

namespace ext::math {

template <>
template <>
EXT_INLINE Float32 Cast<Float32>::apply(Float16 x) {
  Float32 widened;
  asm("cvt.f32.f16 %0, %1;" : "=f"(widened) : "h"(UInt16(x)));
  return widened;
}

template <>
template <>
EXT_INLINE Float16 Cast<Float16>::apply(Float32 x) {
  UInt16 rounded;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded) : "f"(x));
  return Float16(rounded);
}

// Between a type and the one that it computes in, which may be the same.
template <class To, class From>
EXT_INLINE To converted(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else {
    return Cast<To>::apply(x);
  }
}

}  // namespace ext::math
