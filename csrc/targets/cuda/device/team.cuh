// How reductions and scans share out their work.
//
// A unit is what one team of threads combines: one row when the combined dimension is innermost,
// else a run of adjacent columns. Either way, neighbouring threads read neighbouring runs. Where
// units are too few to fill the GPU, several blocks split each unit.
#pragma once

#include "targets/cuda/device/space.cuh"

// A class template does not see the members of such a base by itself.
#define EXT_USING_TEAM                                                                   \
  using Base = Team<Body, Finish, Partial, kRows>;                                       \
  using Base::kWidth, Base::kOutputs, Base::position_of, Base::lanes_at, Base::part,     \
      Base::arguments_, Base::team_, Base::member_, Base::spacing_, Base::first_output_, \
      Base::outputs_

namespace ext::cuda {

template <class Body, class Finish>
struct ReduceArguments {
  Word fault;
  Word length;
  Word inner;
  Word units;
  Divisor units_per_slab;  // for columns: the runs in `inner`
  Word steps;              // the runs that make up a unit
  Word steps_per_block;
  Word team_shift;  // log2 of the threads in a team
  void* parts;      // scratch: a Partial for each block and output
  UInt32* tickets;  // scratch: a counter for each blockIdx.x, zero between launches
  Body::Space body;
  Finish::Space finish;
};

// Shuffles and volatile reads take real numbers only.
template <class T, class Move>
EXT_INLINE T each_part(const T& value, Move move) {
  if constexpr (Real<T>) {
    return move(value);
  } else {
    return {move(value.re), move(value.im)};
  }
}

// `merge` combines in any order, and `extend` with what comes later.
template <class Reducer, class T, bool kIndexed>
struct Partial {
  T value = Reducer::template identity<T>();

  static EXT_INLINE Partial of(T value, Index) { return {value}; }
  EXT_INLINE T result() const { return value; }
  EXT_INLINE Index position() const { return 0; }
  EXT_INLINE void merge(const Partial& other) { value = Reducer::apply(value, other.value); }
  EXT_INLINE void extend(const Partial& later) { merge(later); }
  template <class Move>
  EXT_INLINE Partial moved(Move move) const {
    return {each_part(value, move)};
  }
};

template <class Reducer, class T>
struct Partial<Reducer, T, true> {
  T value = Reducer::template identity<T>();
  Index index = highest<Index>();

  static EXT_INLINE Partial of(T value, Index index) { return {value, index}; }
  EXT_INLINE T result() const { return value; }
  EXT_INLINE Index position() const { return index; }
  EXT_INLINE void merge(const Partial& other) {
    if (replaces<Reducer>(other.value, other.index, value, index)) {
      *this = other;
    }
  }
  EXT_INLINE void extend(const Partial& later) {
    if (!Reducer::beats(value, later.value)) {
      *this = later;
    }
  }
  template <class Move>
  EXT_INLINE Partial moved(Move move) const {
    return {move(value), move(index)};
  }
};

template <class First, class Rest>
struct Pair {
  First first;
  Rest rest;
};

template <class First, class Rest>
EXT_INLINE Pair<First, Rest> pair(First first, Rest rest) {
  return {first, rest};
}

// Several folds of one reduction. Their values and results are nested Pairs.
template <class First, class Rest>
struct Partials {
  First first;
  Rest rest;

  static EXT_INLINE Partials of(const auto& values, Index index) {
    return {First::of(values.first, index), Rest::of(values.rest, index)};
  }
  EXT_INLINE auto result() const { return pair(first.result(), rest.result()); }
  EXT_INLINE auto position() const { return pair(first.position(), rest.position()); }
  EXT_INLINE void merge(const Partials& other) {
    first.merge(other.first);
    rest.merge(other.rest);
  }
  template <class Move>
  EXT_INLINE Partials moved(Move move) const {
    return {first.moved(move), rest.moved(move)};
  }
};

template <class Body, class Finish, class Partial, bool kRows>
class Team {
 public:
  using Arguments = ReduceArguments<Body, Finish>;

  explicit EXT_INLINE Team(const Arguments& arguments)
      : Team(arguments, Index(blockIdx.x) * (kThreads >> int(arguments.team_shift)),
             Index(arguments.units)) {}

  // The block's teams take a unit each from `first` on, as far as they lie before `end`.
  EXT_INLINE Team(const Arguments& arguments, Index first, Index end)
      : arguments_(arguments), team_(1 << int(arguments.team_shift)) {
    const int teams = kThreads >> int(arguments.team_shift);
    const int team = kRows ? threadIdx.x >> int(arguments.team_shift) : threadIdx.x & (teams - 1);
    member_ = kRows ? threadIdx.x & (team_ - 1)
                    : threadIdx.x >> (kThreadsShift - int(arguments.team_shift));
    spacing_ = kRows ? 1 : teams;
    unit_ = first + team;
    const auto length = Index(arguments.length);
    const auto inner = Index(arguments.inner);
    if (unit_ >= end) {
      outputs_ = 0;
    } else if constexpr (kRows) {
      first_position_ = unit_ * length;
      first_output_ = unit_;
      outputs_ = 1;
    } else {
      const Index slab = arguments.units_per_slab.quotient(unit_);
      const Index column = (unit_ - slab * Index(arguments.units_per_slab.size)) * kWidth;
      first_position_ = slab * length * inner + column;
      first_output_ = slab * inner + column;
      outputs_ = inner - column < kWidth ? int(inner - column) : kWidth;
    }
  }

 protected:
  static constexpr int kWidth = Body::kWidth;
  static constexpr int kOutputs = kRows ? 1 : kWidth;
  static constexpr int kThreadsShift = 8;

  EXT_INLINE Index position_of(Index step) const {
    return first_position_ + step * (kRows ? Index(kWidth) : Index(arguments_.inner));
  }

  EXT_INLINE int lanes_at(Index step) const {
    return kRows ? int(min(Index(kWidth), Index(arguments_.length) - step * kWidth)) : outputs_;
  }

  // What one of the blocks that split this unit made of it.
  EXT_INLINE Partial& part(int block, int output) const {
    return static_cast<Partial*>(
        arguments_.parts)[(block * kOutputs + output) * Index(arguments_.units) + unit_];
  }

  const Arguments& arguments_;
  const int team_;
  int member_;
  int spacing_;  // the distance in threads between a team's members
  Index unit_;
  Index first_position_ = 0;
  Index first_output_ = 0;
  int outputs_;
};

}  // namespace ext::cuda
