// Weights of 4 bits, which become floats in registers.
#pragma once

#include "targets/host/simd/few_rows.h"
#include "targets/ir/kinds.h"

namespace ext::host::EXT_ISA {

constexpr int kRunVectors = Product::kNibbleRun / kLanes<float>;

// What the numbers of one row stand for within a group.
class NibbleScale {
 public:
  NibbleScale() = default;
  template <class Stored>
  explicit EXT_INLINE NibbleScale(const Stored* pair)
      : scale_(broadcast(to_float(pair[0]))), zero_(broadcast(to_float(pair[1]))) {
#ifdef __AVX512F__
    table_ = value_of(lane_numbers<float>());
#endif
  }

  // A register of the run that starts at `bytes`.
  template <int kVector>
  EXT_INLINE Vector<float> read(const uint8_t* bytes) const {
    constexpr int kHalf = kRunVectors / 2;
    const Integers numbers =
        load_bytes(bytes + kVector % kHalf * kLanes<float>) >> (kVector / kHalf * 4);
#ifdef __AVX512F__
    return _mm512_permutexvar_ps(__m512i(numbers), table_);  // it takes the low 4 bits
#else
    return value_of(numbers & 15);
#endif
  }

 private:
  using Integers = Registers<float>::Integers;

  template <class Stored>
  static EXT_INLINE float to_float(Stored number) {
    if constexpr (math::kSame<Stored, math::Float16>) {
      const Stored lanes[kLanes<float>] = {number};
      return load_widened<float>(lanes)[0];
    } else {
      return math::Cast<float>::apply(number);
    }
  }

  static EXT_INLINE Integers load_bytes(const uint8_t* bytes) {
#if defined(__AVX512F__)
    return Integers(_mm512_cvtepu8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes))));
#elif defined(__AVX2__)
    return Integers(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(bytes))));
#else
    return Integers{bytes[0], bytes[1], bytes[2], bytes[3]};
#endif
  }

  EXT_INLINE Vector<float> value_of(Integers numbers) const {
    return multiply_add(__builtin_convertvector(numbers - 8, Vector<float>), scale_, zero_);
  }

  Vector<float> scale_;
  Vector<float> zero_;
  Vector<float> table_{};
};

// Calls visit(row, place in the row, register) for kCount rows from `first` on.
template <int kCount, class Stored, class Visit>
EXT_INLINE void read_nibbles(const NibbleRows& rows, const Stored* scales, int first, int length,
                             Visit visit) {
  const uint8_t* const bytes = rows.data + first * rows.stride;
  const int64_t stride = rows.stride;
  for (int at = 0; at < length; scales += rows.scales.stride) {
    NibbleScale group[kCount];
    __builtin_prefetch(scales + 2 * (first + 8 * kCount));
    unrolled<kCount>([&](auto row) EXT_INLINE_LAMBDA {
      group[row] = NibbleScale(scales + 2 * (first + row));
      __builtin_prefetch(bytes + (row + 2 * kCount) * stride + at / 2, 0, 2);
    });
    for (const int end = at + rows.group_size; at < end; at += Product::kNibbleRun) {
      unrolled<kCount>([&](auto row) EXT_INLINE_LAMBDA {
        unrolled<kRunVectors>([&](auto i) EXT_INLINE_LAMBDA {
          visit(row, at + i * kLanes<float>,
                group[row].template read<i>(bytes + row * stride + at / 2));
        });
      });
    }
  }
}

inline void widen_nibbles(Rows<float> to, const NibbleRows& from, int rows, int columns) {
  with_stored_type<float>(from.scales, [&](const auto* scales) {
    for (int row = 0; row < rows; ++row) {
      read_nibbles<1>(from, scales, row, columns,
                      [&](int, int at, Vector<float> weights)
                          EXT_INLINE_LAMBDA { store(to.data + row * to.stride + at, weights); });
    }
  });
}

// The columns come in whole fours. Further rows of x find them in the cache.
inline void add_nibble_dots(Rows<float> c, Rows<const float> x, const NibbleRows& w, int rows,
                            int columns, int depth) {
  with_stored_type<float>(w.scales, [&](const auto* scales) {
    for (int first = 0; first < columns; first += kStreams) {
      for (int row = 0; row < rows; ++row) {
        Vector<float> sums[kStreams] = {};
        read_nibbles<kStreams>(w, scales, first, depth,
                               [&](int column, int at, Vector<float> weights) EXT_INLINE_LAMBDA {
                                 sums[column] = multiply_add(load(x.data + row * x.stride + at),
                                                             weights, sums[column]);
                               });
        unrolled<kStreams>([&](auto column) EXT_INLINE_LAMBDA {
          c.data[row * c.stride + first + column] += sum_of_lanes<float>(sums[column]);
        });
      }
    }
  });
}

}  // namespace ext::host::EXT_ISA
