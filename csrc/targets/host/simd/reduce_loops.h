// The loops of a reduction, for each reducer and type.
#pragma once

#include "targets/host/simd/tile_kernels.h"

namespace ext::host::EXT_ISA {

template <class Reducer, class T>
class ReduceLoopsFor {
 public:
  static void fold(Partials out, const std::byte* values, int outer, int length, int inner,
                   const Prefetcher& share) {
    Prefetcher ahead = share;
    const auto* from = reinterpret_cast<const T*>(values);
    auto* to = reinterpret_cast<T*>(out.values);
    if (inner == 1 && out.indices == nullptr && length < kLanes && folds_in_pairs(length)) {
      fold_pairs(to, from, outer, length, ahead);
      return;
    }
    if (inner == 1 && out.indices == nullptr && length < kLanes) {
      fold_side_by_side(to, from, outer, length, ahead);
      return;
    }
    for (int o = 0; o < outer; ++o, from += length * inner) {
      for (int i = 0; i < inner; ++i) {
        const int position = o * inner + i;
        const bool is_long = inner == 1 && length >= kLanes;
        if constexpr (math::Selecting<Reducer>) {
          if (out.indices != nullptr) {
            const int best = is_long ? find_first(from, length, fold_in_lanes(from, length, ahead))
                                     : find_best(from + i, length, inner);
            to[position] = from[best * inner + i];
            out.indices[position] = best;
            continue;
          }
        }
        to[position] =
            is_long ? fold_in_lanes(from, length, ahead) : fold_in_order(from + i, length, inner);
      }
    }
  }

  static void fold_tile(Partials out, const std::byte* values, int length,
                        const Prefetcher& share) {
    if (length >= kLanes || out.indices != nullptr) {
      fold(out, values, 1, length, 1, share);
      return;
    }
    T lanes[kLanes];
    __builtin_memcpy(lanes, values, length * sizeof(T));
    for (int half = kLanes / 2; half > 0; half /= 2) {
      combine(lanes, lanes + half, length - half);
      length = length < half ? length : half;
    }
    *reinterpret_cast<T*>(out.values) = lanes[0];
  }

  static void absorb(Partials into, const std::byte* values, int64_t index, int count,
                     const Prefetcher& share) {
    Prefetcher ahead = share;
    auto* best = reinterpret_cast<T*>(into.values);
    const auto* next = reinterpret_cast<const T*>(values);
    int done = 0;
    for (; done + kBlock <= count; done += kBlock) {
      ahead.next_block();
      absorb_part(best, into.indices, next, index, done, kBlock);
    }
    absorb_part(best, into.indices, next, index, done, count - done);
  }

  static void merge(Partials into, Partials from, int count) {
    auto* best = reinterpret_cast<T*>(into.values);
    const auto* next = reinterpret_cast<const T*>(from.values);
    if constexpr (math::Selecting<Reducer>) {
      if (into.indices != nullptr) {
#pragma omp simd
        for (int i = 0; i < count; ++i) {
          const bool wins =
              math::replaces<Reducer>(next[i], from.indices[i], best[i], into.indices[i]);
          into.indices[i] = math::select(wins, from.indices[i], into.indices[i]);
          best[i] = math::select(wins, next[i], best[i]);
        }
        return;
      }
    }
    combine(best, next, count);
  }

 private:
  static constexpr int kLanes = fold_lanes(sizeof(T));

  static EXT_INLINE void combine(T* into, const T* from, int count) {
#pragma omp simd
    for (int i = 0; i < count; ++i) {
      into[i] = Reducer::apply(into[i], from[i]);
    }
  }

  static EXT_INLINE void absorb_part(T* best, int64_t* indices, const T* next, int64_t index,
                                     int first, int count) {
    if constexpr (math::Selecting<Reducer>) {
      if (indices != nullptr) {
#pragma omp simd
        for (int i = first; i < first + count; ++i) {
          const bool wins = Reducer::beats(next[i], best[i]);
          indices[i] = math::select(wins, index, indices[i]);
          best[i] = math::select(wins, next[i], best[i]);
        }
        return;
      }
    }
    combine(best + first, next + first, count);
  }

  static EXT_INLINE T fold_in_order(const T* values, int length, int stride) {
    T result = values[0];
    for (int i = 1; i < length; ++i) {
      result = Reducer::apply(result, values[i * stride]);
    }
    return result;
  }

  // Each row in order, but a lane for each row.
  static void fold_side_by_side(T* to, const T* from, int rows, int length, Prefetcher& ahead) {
    for (int done = 0; done < rows * length; done += kBlock) {
      ahead.next_block();
    }
    for (int row = 0; row < rows; ++row) {
      to[row] = from[row * length];
    }
    for (int column = 1; column < length; ++column) {
#pragma omp simd
      for (int row = 0; row < rows; ++row) {
        to[row] = Reducer::apply(to[row], from[static_cast<int64_t>(row) * length + column]);
      }
    }
  }

  // Combining neighbours takes many short rows through the vector units at once.
  static void fold_pairs(T* to, const T* from, int rows, int length, Prefetcher& ahead) {
    alignas(64) T halves[2][kTile / 2];
    for (int done = 0; done < rows * length; done += kBlock) {
      ahead.next_block();
    }
    for (int round = 0; length % 2 == 0; ++round) {
      length /= 2;
      T* pairs = length == 1 ? to : halves[round % 2];
#pragma omp simd
      for (int i = 0; i < rows * length; ++i) {
        pairs[i] = Reducer::apply(from[2 * i], from[2 * i + 1]);
      }
      from = pairs;
    }
    if (length > 1) {
      fold_side_by_side(to, from, rows, length, ahead);
    }
  }

  template <int kCount>
  static EXT_INLINE T fold_halves(T* lanes) {
    if constexpr (kCount == 1) {
      return lanes[0];
    } else {
      combine(lanes, lanes + kCount / 2, kCount / 2);
      return fold_halves<kCount / 2>(lanes);
    }
  }

  static EXT_INLINE T fold_in_lanes(const T* values, int length, Prefetcher& ahead) {
    ahead.next_block();
    alignas(64) T lanes[kLanes];
    __builtin_memcpy(lanes, values, sizeof(lanes));
    int done = kLanes;
    for (; done + kLanes <= length; done += kLanes) {
      ahead.next_block();
      combine(lanes, values + done, kLanes);
    }
    combine(lanes, values + done, length - done);
    return fold_halves<kLanes>(lanes);
  }

  static EXT_INLINE int find_best(const T* values, int length, int stride) {
    int index = 0;
    T best = values[0];
    for (int i = 1; i < length; ++i) {
      const bool wins = Reducer::beats(values[i * stride], best);
      index = math::select(wins, i, index);
      best = math::select(wins, values[i * stride], best);
    }
    return index;
  }

  // The first value that `best` does not beat.
  static EXT_INLINE int find_first(const T* values, int length, T best) {
    int first = length;
#pragma omp simd reduction(min : first)
    for (int i = 0; i < length; ++i) {
      const int candidate = math::select(Reducer::beats(best, values[i]), length, i);
      first = candidate < first ? candidate : first;
    }
    return first;
  }
};

// GCC 12 would fuse a product of Complex numbers whatever its flags say, in some copies of a loop.
struct ComplexProd {
  template <class T>
  static EXT_INLINE math::Complex<T> apply(math::Complex<T> a, math::Complex<T> b) {
    const auto rounded = [](T product) __attribute__((always_inline)) {
      asm("" : "+g"(product));
      return product;
    };
    return {rounded(a.re * b.re) - rounded(a.im * b.im),
            rounded(a.re * b.im) + rounded(a.im * b.re)};
  }
};

template <class Reducer, class T>
constexpr ReduceLoops reduce_loops_for() {
  if constexpr (math::kSame<Reducer, math::Prod> && !math::Real<T>) {
    return reduce_loops_for<ComplexProd, T>();
  } else if constexpr (math::DefinedFor<Reducer, T>) {
    using Loops = ReduceLoopsFor<Reducer, T>;
    return {Loops::fold, Loops::fold_tile, Loops::absorb, Loops::merge};
  } else {
    return {};
  }
}

template <class T>
ReduceLoops reduce_loops_of(Reducer reducer) {
  switch (reducer) {
#define EXT_CASE(Name) \
  case Reducer::Name:  \
    return reduce_loops_for<math::Name, T>();
    EXT_REDUCERS(EXT_CASE)
#undef EXT_CASE
    default:
      return {};
  }
}

}  // namespace ext::host::EXT_ISA
