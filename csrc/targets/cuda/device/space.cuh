// How a thread finds, reads and writes its elements.
//
// Where it can, a thread works on a run of consecutive positions of the iteration, so that it moves
// 128 bits at a time. Where it cannot, its lanes lie apart, and neighbouring threads take
// neighbouring positions. The generated source defines Index, a 32-bit or 64-bit integer, before
// this file.
#pragma once

#include "targets/cuda/device/primitives.cuh"
#include "targets/cuda/device/steps.cuh"

namespace ext::cuda {

using namespace math;

// Every argument is a 64-bit word or a pointer; arguments.cpp writes them in the order of these
// structs. The compiler takes pointers for global ones. (NVRTC 13.0 hangs on
// __cvta_global_to_generic.)
using Word = UInt64;

EXT_INLINE Index thread_number() { return Index(blockIdx.x) * kThreads + Index(threadIdx.x); }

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

  Runs runs;
  Word rank;
  Divisor sizes[kMaxRank];
  Word strides[kMaxRank][kAccesses];
  void* bases[kAccesses];  // for an Index, its offset
  Word spans[kAccesses];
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

// Adds each access's offset at each of the positions.
template <class Space, int kCount>
EXT_INLINE void add_offsets(const Space& space, Run<Index, kCount> positions,
                            Index (&offsets)[kCount][Space::kAccesses]) {
  const auto add = [&](int lane, int dim, Index coordinate) {
#pragma unroll
    for (int slot = 0; slot < Space::kAccesses; ++slot) {
      offsets[lane][slot] += coordinate * Index(space.strides[dim][slot]);
    }
  };
  const int outermost = int(space.rank) - 1;
#pragma unroll 1
  for (int dim = 0; dim < outermost; ++dim) {
#pragma unroll
    for (int lane = 0; lane < kCount; ++lane) {
      const Index outside = space.sizes[dim].quotient(positions[lane]);
      add(lane, dim, positions[lane] - outside * Index(space.sizes[dim].size));
      positions[lane] = outside;
    }
  }
#pragma unroll
  for (int lane = 0; lane < kCount; ++lane) {
    add(lane, outermost, positions[lane]);
  }
}

// A whole run, in a space whose runs are at least kRuns.
template <class Space, int kWidth, Runs kRuns = Runs::Whole>
struct WholeLanes {
  static constexpr int kLanes = kWidth;

  const Space& space;
  Index offsets[1][Space::kAccesses] = {};

  EXT_INLINE WholeLanes(const Space& space, Index position) : space(space) {
    if constexpr (kRuns == Runs::Dense) {
      offsets[0][0] = position;
    } else {
      add_offsets<Space, 1>(space, {position}, offsets);
    }
  }

  EXT_INLINE bool is_active(int) const { return true; }
  EXT_INLINE Index offset(int slot, int lane) const {
    const auto stride = Index(space.strides[0][slot]);
    return kRuns == Runs::Dense ? (offsets[0][0] + lane) * stride
                                : offsets[0][slot] + lane * stride;
  }
  template <class T>
  EXT_INLINE T* element(int slot, int lane) const {
    return space.template pointer<T>(slot) + offset(slot, lane);
  }

  template <class T>
  EXT_INLINE Run<T, kWidth> load(int slot) const {
    Carrier<T, kWidth> carrier;
    if (kRuns == Runs::Dense || Index(space.strides[0][slot]) != 0) {
      carrier = *reinterpret_cast<const Carrier<T, kWidth>*>(start<T>(slot));
    } else {
      const T value = *start<T>(slot);
      Run<T, kWidth> run;
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) {
        run[lane] = value;
      }
      carrier = from_bits<Carrier<T, kWidth>>(run);
    }
    return from_bits<Run<T, kWidth>>(carrier);
  }
  template <class T>
  EXT_INLINE void store(int slot, const Run<T, kWidth>& run) const {
    *reinterpret_cast<Carrier<T, kWidth>*>(start<T>(slot)) = from_bits<Carrier<T, kWidth>>(run);
  }

 private:
  template <class T>
  EXT_INLINE T* start(int slot) const {
    return space.template pointer<T>(slot) + offsets[0][kRuns == Runs::Dense ? 0 : slot];
  }
};

template <int kWidth>
EXT_INLINE Run<Index, kWidth> evenly_spaced(Index first, Index gap) {
  Run<Index, kWidth> positions;
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) {
    positions[lane] = first + lane * gap;
  }
  return positions;
}

// Of rising positions.
template <int kWidth>
EXT_INLINE int count_before(const Run<Index, kWidth>& positions, Index end) {
  int count = 0;
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) {
    count += positions[lane] < end;
  }
  return count;
}

// Lanes that lie anywhere, of which the first `count` are active.
template <class Space, int kWidth>
struct StridedLanes {
  static constexpr int kLanes = kWidth;

  const Space& space;
  int count;
  Index offsets[kWidth][Space::kAccesses] = {};

  // Without their offsets yet.
  explicit EXT_INLINE StridedLanes(const Space& space) : space(space) {}
  EXT_INLINE StridedLanes(const Space& space, const Run<Index, kWidth>& positions, int count)
      : space(space), count(count) {
    add_offsets(space, positions, offsets);
  }
  EXT_INLINE StridedLanes(const Space& space, Index first, Index gap, int count)
      : StridedLanes(space, evenly_spaced<kWidth>(first, gap), count) {}

  EXT_INLINE bool is_active(int lane) const { return lane < count; }
  EXT_INLINE Index offset(int slot, int lane) const { return offsets[lane][slot]; }
  template <class T>
  EXT_INLINE T* element(int slot, int lane) const {
    return space.template pointer<T>(slot) + offset(slot, lane);
  }

  template <class T>
  EXT_INLINE Run<T, kWidth> load(int slot) const {
    Run<T, kWidth> run = {};
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if (is_active(lane) && !repeats_first(slot, lane)) {
        run[lane] = *element<const T>(slot, lane);
      }
    }
#pragma unroll
    for (int lane = 1; lane < kWidth; ++lane) {
      run[lane] = repeats_first(slot, lane) ? run[0] : run[lane];
    }
    return run;
  }

  template <class T>
  EXT_INLINE void store(int slot, const Run<T, kWidth>& run) const {
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if (is_active(lane)) {
        *element<T>(slot, lane) = run[lane];
      }
    }
  }

 private:
  EXT_INLINE bool repeats_first(int slot, int lane) const {
    return lane > 0 && offset(slot, lane) == offset(slot, 0);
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

// One copy of a long operation, for all the places that call it.
template <class Operation, class... Operands>
EXT_APART auto apart(Operands... operands) {
  return Operation::apply(operands...);
}

}  // namespace ext::cuda
