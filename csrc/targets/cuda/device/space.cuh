// How a thread finds, reads and writes its elements.
//
// A thread works on a run of consecutive positions of the iteration, so that it can move 128 bits
// at a time. The generated source defines Index, a 32-bit or 64-bit integer, before this file.
#pragma once

#include "targets/cuda/device/primitives.cuh"
#include "targets/cuda/device/steps.cuh"

namespace ext::cuda {

using namespace math;

// Every argument is a 64-bit word or a pointer; arguments.cpp writes them in the order of these
// structs. The compiler takes pointers for global ones. (NVRTC 13.0 hangs on
// __cvta_global_to_generic.)
using Word = UInt64;

// Divides by multiplying, for dividends that are not negative.
struct Divisor {
  Word size;
  Word multiplier;
  Word shift;

  EXT_INLINE Index quotient(Index n) const {
    if constexpr (sizeof(Index) == 4) {
      return (__umulhi(n, UInt32(multiplier)) + UInt32(n)) >> UInt32(shift);
    } else {
      return (__umul64hi(n, multiplier) + UInt64(n)) >> UInt32(shift);
    }
  }
};

// One program's arguments. Dimensions are innermost first.
template <int kAccessCount, int kConstantCount, int kMaxRank>
struct Space {
  static constexpr int kAccesses = kAccessCount;

  Word is_dense;  // every access is contiguous and aligned for whole runs, or displaced and flat
  Word rank;
  Divisor sizes[kMaxRank];
  Word strides[kMaxRank][kAccesses];
  void* bases[kAccesses];  // for an Index, its offset
  Word spans[kAccesses];   // for a local of a row sequence, the elements in a row
  Word constants[kConstantCount];

  template <class T>
  EXT_INLINE T constant(int slot) const {
    if constexpr (kSame<T, Float32>) {
      return from_bits<T>(UInt32(constants[slot]));
    } else if constexpr (kSame<T, Float64>) {
      return from_bits<T>(constants[slot]);
    } else {
      return T(constants[slot]);
    }
  }

  template <class T>
  EXT_INLINE T* pointer(int slot) const {
    return static_cast<T*>(bases[slot]);
  }
};

// The largest power of two, up to 16, that divides the size.
template <Word kBytes>
constexpr Word kAlignment = (kBytes | 16) & -(kBytes | 16);

template <class T, int kWidth>
struct alignas(kAlignment<sizeof(T) * kWidth>) Run {
  T lanes[kWidth];

  EXT_INLINE T& operator[](int lane) { return lanes[lane]; }
  EXT_INLINE const T& operator[](int lane) const { return lanes[lane]; }
};

template <bool kFirst, class First, class Second>
struct Pick {
  using Type = First;
};
template <class First, class Second>
struct Pick<false, First, Second> {
  using Type = Second;
};

// Narrow lanes travel as 32-bit words, or the compiler splits the access.
template <class T, int kWidth>
using Carrier = typename Pick<(sizeof(T) < 4 && sizeof(T) * kWidth >= 4),
                              Run<UInt32, (sizeof(T) * kWidth + 3) / 4>, Run<T, kWidth>>::Type;

template <class T, int kWidth>
EXT_INLINE Run<T, kWidth> load_run(const T* memory) {
  const Carrier<T, kWidth> carrier = *reinterpret_cast<const Carrier<T, kWidth>*>(memory);
  return from_bits<Run<T, kWidth>>(carrier);
}

template <class T, int kWidth>
EXT_INLINE void store_run(T* memory, const Run<T, kWidth>& run) {
  *reinterpret_cast<Carrier<T, kWidth>*>(memory) = from_bits<Carrier<T, kWidth>>(run);
}

// A whole run in a dense space.
template <class Space, int kWidth>
struct DenseLanes {
  const Space& space;
  Index position;

  EXT_INLINE bool is_active(int) const { return true; }
  EXT_INLINE Int64 index(int slot, int lane) const {
    return Int64(space.bases[slot]) + (position + lane);
  }
  template <class T>
  EXT_INLINE T* element(int slot, int lane) const {
    return space.template pointer<T>(slot) + (position + lane) * Index(space.strides[0][slot]);
  }

  template <class T>
  EXT_INLINE Run<T, kWidth> load(int slot, Index moved = 0) const {
    return load_run<T, kWidth>(space.template pointer<const T>(slot) + (position - moved));
  }
  template <class T>
  EXT_INLINE void store(int slot, const Run<T, kWidth>& run, Index moved = 0) const {
    store_run(space.template pointer<T>(slot) + (position - moved), run);
  }
};

// The lanes from `first` up to `last` of a run: those that lie in one innermost row.
template <class Space, int kWidth>
struct StridedLanes {
  const Space& space;
  int first;
  int last;
  Index offsets[Space::kAccesses] = {};  // of the first active lane

  EXT_INLINE StridedLanes(const Space& space, Index position, int first, int count)
      : space(space), first(first), last(count) {
    Index rest = position + first;
#pragma unroll 1
    for (int dim = 0; dim < int(space.rank); ++dim) {
      const auto size = Index(space.sizes[dim].size);
      const Index outside = space.sizes[dim].quotient(rest);
      const Index coordinate = rest - outside * size;
      if (dim == 0 && size - coordinate < count - first) {
        last = first + int(size - coordinate);
      }
#pragma unroll
      for (int slot = 0; slot < Space::kAccesses; ++slot) {
        offsets[slot] += coordinate * Index(space.strides[dim][slot]);
      }
      rest = outside;
    }
  }

  EXT_INLINE bool is_active(int lane) const { return lane >= first && lane < last; }
  EXT_INLINE Int64 index(int slot, int lane) const {
    return Int64(space.bases[slot]) + offsets[slot] + step(slot, lane);
  }
  template <class T>
  EXT_INLINE T* element(int slot, int lane) const {
    return space.template pointer<T>(slot) + offsets[slot] + step(slot, lane);
  }

  template <class T>
  EXT_INLINE Run<T, kWidth> load(int slot, Index moved = 0) const {
    const T* memory = space.template pointer<const T>(slot) + (offsets[slot] - moved);
    if (is_whole_run(slot, memory)) {
      return load_run<T, kWidth>(memory);
    }
    Run<T, kWidth> run = {};
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if (is_active(lane)) {
        run[lane] = memory[step(slot, lane)];
      }
    }
    return run;
  }

  template <class T>
  EXT_INLINE void store(int slot, const Run<T, kWidth>& run, Index moved = 0) const {
    T* memory = space.template pointer<T>(slot) + (offsets[slot] - moved);
    if (is_whole_run(slot, memory)) {
      store_run(memory, run);
      return;
    }
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if (is_active(lane)) {
        memory[step(slot, lane)] = run[lane];
      }
    }
  }

 private:
  EXT_INLINE Int64 step(int slot, int lane) const {
    return Int64(lane - first) * Index(space.strides[0][slot]);
  }

  template <class T>
  EXT_INLINE bool is_whole_run(int slot, const T* memory) const {
    return kWidth > 1 && last - first == kWidth && Index(space.strides[0][slot]) == 1 &&
           reinterpret_cast<UInt64>(memory) % alignof(Run<T, kWidth>) == 0;
  }
};

// For kernels that run their body twice, and must store only once.
template <class Lanes>
struct Rehearsable : Lanes {
  bool is_rehearsal;

  EXT_INLINE void store(int slot, const auto& run) const {
    if (!is_rehearsal) {
      Lanes::store(slot, run);
    }
  }
};

template <class T, class Lanes>
EXT_INLINE T gather(const Lanes& lanes, int slot, int lane, Int64 displacement) {
  return lanes.is_active(lane) && Word(displacement) <= lanes.space.spans[slot]
             ? lanes.template element<const T>(slot, lane)[displacement]
             : T();
}

template <bool kRight, class T, class Lanes>
EXT_INLINE Int64 search(const Lanes& lanes, int slot, int lane, T x) {
  const T* row = lanes.template element<const T>(slot, lane);
  Bisection<Index> left{0, lanes.is_active(lane) ? Index(lanes.space.spans[slot]) + 1 : 0};
  while (left.count > 0) {
    left.halve(belongs_after<kRight>(row[left.middle()], x));
  }
  return left.first;
}

// Calls `visit` with the lanes of the first `count` positions of a run, one row at a time.
template <int kWidth, class Space, class Visit>
EXT_INLINE void for_each_row(const Space& space, Index position, int count, Visit visit) {
#pragma unroll 1
  for (int first = 0; first < count;) {
    const StridedLanes<Space, kWidth> lanes(space, position, first, count);
    visit(lanes);
    first = lanes.last;
  }
}

}  // namespace ext::cuda
