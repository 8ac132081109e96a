// One SIMD register, and its ways to and from memory.
#pragma once

#if !defined(__AVX2__) && !defined(__aarch64__)
#include <c10/util/Half.h>
#endif

#include <utility>

#include "targets/host/simd/pack.h"
#include "targets/host/simd/product_kernels.h"

#define EXT_INLINE_LAMBDA __attribute__((always_inline))

namespace ext::host::EXT_ISA {

template <class T>
using Vector = Registers<T>::Numbers;
template <class T>
constexpr int kLanes = Pack<T>::kRegisterLanes;

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kRegisterCount = 32;
#else
constexpr int kRegisterCount = 16;
#endif

// Calls `visit` with 0, 1, ... as constants, so that arrays of registers stay out of memory.
template <int kCount, class Visit>
EXT_INLINE void unrolled(Visit visit) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) EXT_INLINE_LAMBDA {
    (visit(std::integral_constant<int, kIndex>()), ...);
  }(std::make_integer_sequence<int, kCount>());
}

// Calls `visit` with a count from 1 to kMost as a constant.
template <int kMost, class Visit>
EXT_INLINE void with_count(int count, Visit visit) {
  if (count >= kMost) {
    visit(std::integral_constant<int, kMost>());
  } else if constexpr (kMost > 1) {
    with_count<kMost - 1>(count, visit);
  }
}

EXT_INLINE int at_most(int count, int limit) { return count < limit ? count : limit; }

template <class T>
EXT_INLINE Vector<T> load(const T* from) {
  Vector<T> vector;
  __builtin_memcpy(&vector, from, sizeof(vector));
  return vector;
}

template <class T>
EXT_INLINE void store(T* to, Vector<T> vector) {
  __builtin_memcpy(to, &vector, sizeof(vector));
}

template <class T>
EXT_INLINE Vector<T> broadcast(T number) {
  return number - Vector<T>{};
}

// It rounds once where the processor can.
template <class V>
EXT_INLINE V multiply_add(V a, V b, V c) {
#if defined(__AVX2__)
  if constexpr (sizeof(a[0]) == 4) {
    return EXT_INTRINSIC(fmadd_ps)(a, b, c);
  } else {
    return EXT_INTRINSIC(fmadd_pd)(a, b, c);
  }
#elif defined(__aarch64__)
  if constexpr (sizeof(a[0]) == 4) {
    return vfmaq_f32(c, a, b);
  } else {
    return vfmaq_f64(c, a, b);
  }
#else
  return a * b + c;
#endif
}

// The lanes' own numbers.
template <class T>
EXT_INLINE auto lane_numbers() {
  typename Registers<T>::Integers numbers;
  unrolled<kLanes<T>>([&](auto lane) EXT_INLINE_LAMBDA { numbers[int{lane}] = lane; });
  return numbers;
}

// All ones in the lanes whose bit is set.
template <class T>
EXT_INLINE auto spread_bits(unsigned lanes) {
  typename Registers<T>::Integers bits;
  unrolled<kLanes<T>>([&](auto lane) EXT_INLINE_LAMBDA { bits[int{lane}] = 1 << lane; });
  return (bits & static_cast<int>(lanes)) != 0;
}

template <class T>
EXT_INLINE Vector<T> blend(unsigned lanes, Vector<T> if_set, Vector<T> otherwise) {
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 4) {
    return _mm512_mask_mov_ps(otherwise, lanes, if_set);
  } else {
    return _mm512_mask_mov_pd(otherwise, lanes, if_set);
  }
#else
  return spread_bits<T>(lanes) ? if_set : otherwise;
#endif
}

template <class T>
[[gnu::noinline]] Vector<T> load_each_lane(const T* from, unsigned lanes) {
  Vector<T> vector{};
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    vector[lane] = (lanes >> lane & 1) != 0 ? from[lane] : 0;
  }
  return vector;
}

#if defined(__aarch64__)
EXT_INLINE Vector<float> load_float16(const math::Float16* from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(reinterpret_cast<const uint16_t*>(from))));
}
#elif !defined(__AVX2__)
[[gnu::noinline]] inline Vector<float> load_float16(const math::Float16* from) {
  Vector<float> vector;
  for (int lane = 0; lane < kLanes<float>; ++lane) {
    vector[lane] = c10::Half(static_cast<uint16_t>(from[lane]), c10::Half::from_bits());
  }
  return vector;
}
#endif

// The other lanes are zero, and their memory need not exist.
template <class T>
EXT_INLINE Vector<T> load_lanes(const T* from, unsigned lanes) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 4) {
    return _mm512_maskz_loadu_ps(lanes, from);
  } else {
    return _mm512_maskz_loadu_pd(lanes, from);
  }
#elif defined(__AVX2__)
  if constexpr (sizeof(T) == 4) {
    return _mm256_maskload_ps(from, __m256i(spread_bits<T>(lanes)));
  } else {
    return _mm256_maskload_pd(from, __m256i(spread_bits<T>(lanes)));
  }
#else
  constexpr unsigned kAll = (1U << kLanes<T>)-1;
  return (lanes & kAll) == kAll ? load(from) : load_each_lane(from, lanes);
#endif
}

template <class T>
EXT_INLINE void store_lanes(T* to, Vector<T> vector, unsigned lanes) {
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 4) {
    _mm512_mask_storeu_ps(to, lanes, vector);
  } else {
    _mm512_mask_storeu_pd(to, lanes, vector);
  }
#else
  unrolled<kLanes<T>>([&](auto lane) EXT_INLINE_LAMBDA {
    if ((lanes >> lane & 1) != 0) {
      to[lane] = vector[int{lane}];
    }
  });
#endif
}

// A register of T, from as many elements of a type that is no wider.
template <class T, class Stored>
EXT_INLINE Vector<T> load_widened(const Stored* from) {
  if constexpr (math::kSame<T, Stored>) {
    return load(from);
  } else {
#if defined(__AVX512F__)
    const auto halves = [&]() EXT_INLINE_LAMBDA {
      return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
    };
    const auto bytes = [&]() EXT_INLINE_LAMBDA {
      return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
    };
#elif defined(__AVX2__)
    const auto halves = [&]() EXT_INLINE_LAMBDA {
      return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
    };
    const auto bytes = [&]() EXT_INLINE_LAMBDA {
      return _mm_loadl_epi64(reinterpret_cast<const __m128i*>(from));
    };
#endif
#ifdef __AVX2__
    if constexpr (math::kSame<Stored, math::Float16>) {
      return EXT_INTRINSIC(cvtph_ps)(halves());
    } else if constexpr (math::kSame<Stored, math::BFloat16>) {
      return Vector<T>(EXT_INTRINSIC(slli_epi32)(EXT_INTRINSIC(cvtepu16_epi32)(halves()), 16));
    } else {
      return EXT_INTRINSIC(cvtepi32_ps)(EXT_INTRINSIC(cvtepi8_epi32)(bytes()));
    }
#else
    if constexpr (math::kSame<Stored, math::Float16>) {
      return load_float16(from);
#ifdef __aarch64__
    } else if constexpr (math::kSame<Stored, math::BFloat16>) {
      return Vector<T>(vshll_n_u16(vld1_u16(reinterpret_cast<const uint16_t*>(from)), 16));
#endif
    } else {
      Vector<T> vector;
      unrolled<kLanes<T>>([&](auto lane) EXT_INLINE_LAMBDA {
        vector[int{lane}] = math::Cast<T>::apply(from[lane]);
      });
      return vector;
    }
#endif
  }
}

template <class T, class Stored>
[[gnu::noinline]] Vector<T> load_padded(const Stored* from, int count) {
  Stored padded[kLanes<T>] = {};
  __builtin_memcpy(padded, from, count * sizeof(Stored));
  return load_widened<T>(padded);
}

// As load_widened, for the first `count` lanes. The others are zero.
template <class T, class Stored>
EXT_INLINE Vector<T> load_first(const Stored* from, int count) {
  if (count >= kLanes<T>) {
    return load_widened<T>(from);
  }
  if constexpr (math::kSame<T, Stored>) {
    return load_lanes(from, (1U << count) - 1);
  } else {
    return load_padded<T>(from, count);
  }
}

// Calls `visit` with the elements as a pointer to their type.
template <class T, class Visit>
EXT_INLINE void with_stored_type(StoredRows rows, Visit visit) {
  if constexpr (sizeof(T) == 4) {
    switch (rows.dtype) {
      case DType::Float16:
        return visit(reinterpret_cast<const math::Float16*>(rows.data));
      case DType::BFloat16:
        return visit(reinterpret_cast<const math::BFloat16*>(rows.data));
      case DType::Int8:
        return visit(reinterpret_cast<const math::Int8*>(rows.data));
      default:
        break;
    }
  }
  visit(reinterpret_cast<const T*>(rows.data));
}

// Exchanges the second half of each group of 2 * kSize lanes in `a` with the first half in `b`.
template <int kSize, class V, int... kLane>
EXT_INLINE void exchange(V& a, V& b, std::integer_sequence<int, kLane...>) {
  constexpr int kCount = sizeof...(kLane);
  const V first =
      __builtin_shufflevector(a, b, ((kLane & kSize) == 0 ? kLane : kCount + kLane - kSize)...);
  b = __builtin_shufflevector(a, b, ((kLane & kSize) == 0 ? kLane + kSize : kCount + kLane)...);
  a = first;
}

template <int kSize, class T>
EXT_INLINE void exchange(Vector<T>& a, Vector<T>& b) {
  exchange<kSize>(a, b, std::make_integer_sequence<int, kLanes<T>>());
}

template <class T, int kSize = kLanes<T> / 2>
EXT_INLINE T sum_of_lanes(Vector<T> vector) {
  if constexpr (kSize == 0) {
    return vector[0];
  } else {
    Vector<T> other = vector;
    exchange<kSize, T>(vector, other);
    return sum_of_lanes<T, kSize / 2>(vector + other);
  }
}

}  // namespace ext::host::EXT_ISA
