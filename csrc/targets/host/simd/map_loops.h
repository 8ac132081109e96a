// A tile loop for each operation and type.
#pragma once

#if !defined(__AVX2__) && !defined(__aarch64__)
#include <c10/util/Half.h>
#endif

#include <utility>

#include "math/iterative.h"
#include "targets/host/simd/library_functions.h"
#include "targets/host/simd/tile_kernels.h"

namespace ext::host::EXT_ISA {

template <class T>
struct Source {
  const T* data;
  int step;

  explicit EXT_INLINE Source(const Operand& operand)
      : data(reinterpret_cast<const T*>(operand.data)), step(operand.is_uniform ? 0 : kBlock) {}
};

// The compiler vectorizes these, whatever their mix of widths.
template <class Formula, class Out, class... In>
EXT_INLINE void run_scalars(Out* out, int blocks, Prefetcher ahead, Source<In>... in) {
  for (; blocks > 0; --blocks, out += kBlock, ((in.data += in.step), ...)) {
    ahead.next_block();
#pragma omp simd
    for (int i = 0; i < kBlock; ++i) {
      out[i] = Formula::apply(in.data[i]...);
    }
  }
}

template <class Formula, class T, class... In>
EXT_INLINE void run_packs(T* out, int blocks, Prefetcher ahead, Source<In>... in) {
  for (; blocks > 0; --blocks, out += kBlock, ((in.data += in.step), ...)) {
    ahead.next_block();
#pragma GCC unroll 2
    for (int i = 0; i < kBlock; i += Pack<T>::kLanes) {
      Formula::apply(Pack<T>::load(in.data + i)...).store(out + i);
    }
  }
}

template <class Formula, class Out, class... In>
void tile_loop(std::byte* out, const Operand* values, const LoopPlan& plan, int blocks,
               Streams next) {
  constexpr bool kAllOneFloat = !math::Integer<Out> && (math::kSame<Out, In> && ...);
  [&]<size_t... kPosition>(std::index_sequence<kPosition...>) __attribute__((always_inline)) {
    if constexpr (kAllOneFloat) {
      run_packs<Formula>(reinterpret_cast<Out*>(out), blocks, {plan.share, next},
                         Source<In>(values[plan.operands[kPosition]])...);
    } else {
      run_scalars<Formula>(reinterpret_cast<Out*>(out), blocks, {plan.share, next},
                           Source<In>(values[plan.operands[kPosition]])...);
    }
  }(std::index_sequence_for<In...>());
}

#ifdef __AVX2__
// The compiler does not see that the factors have 32 bits, and multiplies five times as slowly.
template <>
inline void tile_loop<math::Philox, math::UInt64, math::UInt64, math::UInt64>(
    std::byte* out, const Operand* values, const LoopPlan& plan, int blocks, Streams next) {
  using Words =
      math::UInt64 __attribute__((vector_size(EXT_REGISTER_BYTES), aligned(8), may_alias));
  using Register = Registers<double>::Integers;
  const Source<math::UInt64> counters(values[plan.operands[0]]);
  const Source<math::UInt64> keys(values[plan.operands[1]]);
  Prefetcher ahead(plan.share, next);
  auto* results = reinterpret_cast<Words*>(out);
  for (int block = 0; block < blocks; ++block) {
    ahead.next_block();
#pragma GCC unroll 2
    for (int i = 0; i < kBlock; i += sizeof(Words) / sizeof(math::UInt64)) {
      using Lanes = math::UInt64 __attribute__((vector_size(EXT_REGISTER_BYTES)));
      *results++ = math::Philox::rounds<Lanes, Lanes>(
          *reinterpret_cast<const Words*>(counters.data + block * counters.step + i),
          *reinterpret_cast<const Words*>(keys.data + block * keys.step + i),
          [](Lanes a, math::Int64 b) __attribute__((always_inline)) {
            return Lanes(EXT_INTRINSIC(mul_epu32)(Register(a), Register{} + b));
          });
    }
  }
}
#endif

// The columns of the operation tables in math/.
template <class T>
constexpr bool kNumbers = true;
template <class T>
constexpr bool kIntegers = math::Integer<T>;
template <class T>
constexpr bool kFloats = !math::Integer<T>;
template <class T>
constexpr bool kDoubles = math::kSame<T, math::Float64>;
template <class T>
constexpr bool kWords = math::kSame<T, math::UInt64>;

template <class Formula, bool kDefined, int kArity, Result kResult, class T>
constexpr TileLoop math_loop() {
  using Out = std::conditional_t<kResult == Result::Truth, math::UInt8, T>;
  if constexpr (!kDefined) {
    return nullptr;
  } else if constexpr (kArity == 1) {
    return tile_loop<Formula, Out, T>;
  } else if constexpr (kArity == 2) {
    return tile_loop<Formula, Out, T, T>;
  } else {
    return tile_loop<Formula, Out, std::conditional_t<kResult == Result::Choice, math::UInt8, T>, T,
                     T>;
  }
}

// Spelt out, because GCC 12 would fuse a product of Complex numbers whatever its flags say.
struct InterleavedProduct {
  template <class T>
  static EXT_INLINE Pack<T> apply(Pack<T> a, Pack<T> b) {
    const Pack<T> straight = a * in_each_pair<0, 0>(b);
    const Pack<T> crossed = in_each_pair<1, 0>(a) * in_each_pair<1, 1>(b);
    Pack<T> signs = 1;
    for (auto& part : signs.part) {
      for (int lane = 0; lane < Pack<T>::kRegisterLanes; lane += 2) {
        part[lane] = -1;
      }
    }
    return straight + crossed * signs;
  }

  template <int kFirst, int kSecond, class T, size_t... kLane>
  static EXT_INLINE Pack<T> in_each_pair(Pack<T> x, std::index_sequence<kLane...>) {
    EXT_EACH_REGISTER(
        Pack<T>, __builtin_shufflevector(x.part[i], x.part[i],
                                         (kLane / 2 * 2 + (kLane % 2 == 0 ? kFirst : kSecond))...));
  }
  template <int kFirst, int kSecond, class T>
  static EXT_INLINE Pack<T> in_each_pair(Pack<T> x) {
    return in_each_pair<kFirst, kSecond>(x, std::make_index_sequence<Pack<T>::kRegisterLanes>());
  }
};

// Takes complex operands as they lie in memory, as packs of both their parts.
template <class Formula, class T>
void interleaved_loop(std::byte* out, const Operand* values, const LoopPlan& plan, int blocks,
                      Streams next) {
  Prefetcher ahead(plan.share, next);
  const Source<T> a(values[plan.operands[0]]);
  const Source<T> b(values[plan.operands[1]]);
  for (int block = 0; block < 2 * blocks; block += 2) {
    ahead.next_block();
    for (int i = 0; i < 2 * kBlock; i += Pack<T>::kLanes) {
      Formula::apply(Pack<T>::load(a.data + block * a.step + i),
                     Pack<T>::load(b.data + block * b.step + i))
          .store(reinterpret_cast<T*>(out) + block * kBlock + i);
    }
  }
}

template <class T>
TileLoop complex_loop_of(Op op) {
  using Z = math::Complex<T>;
  if (op == Op::Add || op == Op::Mul) {
    return op == Op::Add ? interleaved_loop<math::Add, T> : interleaved_loop<InterleavedProduct, T>;
  }
  return op == Op::RealPart   ? tile_loop<math::RealPart, T, Z>
         : op == Op::ImagPart ? tile_loop<math::ImagPart, T, Z>
                              : tile_loop<math::MakeComplex, Z, T, T>;
}

template <class T>
TileLoop math_loop_of(Op op) {
  switch (op) {
#define EXT_CASE(Name, arity, types, result, cost) \
  case Op::Name:                                   \
    return math_loop<math::Name, k##types<T>, arity, Result::result, T>();
    EXT_MATH_OPS(EXT_CASE)
#undef EXT_CASE
    default:
      return nullptr;
  }
}

// The compiler has no vector form of these two, so each spells out one block.
EXT_INLINE void widen_float16(float* to, const uint16_t* from) {
#if defined(__AVX512F__)
  for (int i = 0; i < kBlock; i += 16) {
    _mm512_storeu_ps(
        to + i, _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + i))));
  }
#elif defined(__AVX2__)
  for (int i = 0; i < kBlock; i += 8) {
    _mm256_storeu_ps(to + i,
                     _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  }
#elif defined(__aarch64__)
  for (int i = 0; i < kBlock; i += 4) {
    vst1q_f32(to + i, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from + i))));
  }
#else
  for (int i = 0; i < kBlock; ++i) {
    to[i] = c10::Half(from[i], c10::Half::from_bits());
  }
#endif
}

EXT_INLINE void round_to_float16(uint16_t* to, const float* from) {
#if defined(__AVX512F__)
  for (int i = 0; i < kBlock; i += 16) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i),
                        _mm512_cvtps_ph(_mm512_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined(__AVX2__)
  for (int i = 0; i < kBlock; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined(__aarch64__)
  for (int i = 0; i < kBlock; i += 4) {
    vst1_u16(to + i, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(from + i))));
  }
#else
  for (int i = 0; i < kBlock; ++i) {
    to[i] = c10::Half(from[i]).x;
  }
#endif
}

template <class To, class From, void (*kConvertBlock)(To*, const From*)>
void block_loop(std::byte* out, const Operand* values, const LoopPlan& plan, int blocks,
                Streams next) {
  Prefetcher ahead(plan.share, next);
  const Source<From> in(values[plan.operands[0]]);
  for (int block = 0; block < blocks; ++block) {
    ahead.next_block();
    kConvertBlock(reinterpret_cast<To*>(out) + block * kBlock, in.data + block * in.step);
  }
}

template <class To, class From>
void cast_loop(std::byte* out, const Operand* values, const LoopPlan& plan, int blocks,
               Streams next) {
  run_scalars<math::Cast<To>>(reinterpret_cast<To*>(out), blocks, {plan.share, next},
                              Source<From>(values[plan.operands[0]]));
}

template <class From>
TileLoop cast_loop_from(DType to) {
  switch (to) {
#define EXT_CASE(Name) \
  case DType::Name:    \
    return cast_loop<math::Name, From>;
    EXT_NUMBER_TYPES(EXT_CASE)
#undef EXT_CASE
    case DType::Float16:
      return block_loop<uint16_t, float, round_to_float16>;
    case DType::BFloat16:
      return cast_loop<math::BFloat16, float>;
    default:
      return nullptr;
  }
}

}  // namespace ext::host::EXT_ISA
