// How reductions and scans share out their work.
//
// A unit is what one team of threads combines: one row when the combined dimension is innermost,
// else a run of adjacent columns. Either way, neighbouring threads read neighbouring runs. Where
// units are too few to fill the GPU, several blocks split each unit.
//
// Where runs are broken, the same positions are dealt out in stripes instead: neighbouring threads
// take neighbouring elements. What is combined with what stays the same.
#pragma once

#include "targets/cuda/device/space.cuh"

// A class template does not see the members of such a base by itself.
#define EXT_USING_TEAM                                                                      \
  using Base = Team<Body, Finish, Partial, kRows>;                                          \
  using Base::kWidth, Base::kOutputs, Base::start_of, Base::positions_at, Base::indices_at, \
      Base::lanes_at, Base::strided_values, Base::part, Base::arguments_, Base::team_,      \
      Base::member_, Base::spacing_, Base::lag_, Base::gap_, Base::first_output_, Base::outputs_

namespace ext::cuda {

template <class Body, class Finish>
struct ReduceArguments {
  Word fault;
  Word length;
  Divisor inner;
  Word outputs;
  Word is_striped;
  Word steps;  // the runs that make up a unit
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
      : Team(arguments, Index(blockIdx.x) * (kThreads >> int(arguments.team_shift)) * kOutputs,
             Index(arguments.outputs)) {}

  // The block's teams take the outputs from `first` on, as far as they lie before `end`.
  EXT_INLINE Team(const Arguments& arguments, Index first, Index end)
      : arguments_(arguments), team_(1 << int(arguments.team_shift)) {
    const int teams = kThreads >> int(arguments.team_shift);
    const int team = team_number();
    member_ = kRows ? threadIdx.x & (team_ - 1)
                    : threadIdx.x >> (kThreadsShift - int(arguments.team_shift));
    spacing_ = kRows ? 1 : teams;
    gap_ = !arguments.is_striped ? 1 : kRows ? min(team_, 32) : teams;
    lag_ = kRows ? member_ & (gap_ - 1) : 0;
    first_output_ = first + (arguments.is_striped ? team : team * kOutputs);
    const auto outputs = evenly_spaced<kOutputs>(first_output_, gap_);
    outputs_ = count_before(outputs, end);
    const auto length = Index(arguments.length);
#pragma unroll
    for (int output = 0; output < kOutputs; ++output) {
      const Index own = min(outputs[output], end - 1);
      starts_[output] =
          kRows ? own * length
                : own + arguments.inner.quotient(own) * (length - 1) * Index(arguments.inner.size);
    }
  }

 protected:
  static constexpr int kWidth = Body::kWidth;
  static constexpr int kOutputs = kRows ? 1 : kWidth;
  static constexpr int kThreadsShift = 8;

  // Within the block.
  EXT_INLINE int team_number() const {
    const int shift = int(arguments_.team_shift);
    return kRows ? threadIdx.x >> shift : threadIdx.x & ((kThreads >> shift) - 1);
  }

  // The position of a whole run.
  EXT_INLINE Index start_of(Index step) const {
    return starts_[0] + step * (kRows ? Index(kWidth) : Index(arguments_.inner.size));
  }

  // Along the combined dimension.
  EXT_INLINE Run<Index, kWidth> indices_at(Index step) const {
    return kRows ? evenly_spaced<kWidth>((step - lag_) * kWidth + lag_, gap_)
                 : evenly_spaced<kWidth>(step, 0);
  }

  EXT_INLINE Run<Index, kWidth> positions_at(Index step) const {
    Run<Index, kWidth> positions = indices_at(step);
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      positions[lane] = kRows ? starts_[0] + positions[lane]
                              : starts_[lane % kOutputs] + step * Index(arguments_.inner.size);
    }
    return positions;
  }

  EXT_INLINE int lanes_at(Index step) const {
    return kRows ? count_before(indices_at(step), Index(arguments_.length)) : outputs_;
  }

  // What `apply` gives for the first lanes, of which the body may take only some at a time.
  EXT_INLINE auto strided_values(Index step, int count, auto apply) const {
    constexpr int kLanes = Body::kStridedLanes;
    using Lanes = StridedLanes<typename Body::Space, kLanes>;
    Run<Index, kWidth> positions = positions_at(step);
    if constexpr (kLanes == kWidth) {
      return apply(Lanes(arguments_.body, positions, count));
    } else {
      Run<typename Body::Value, kWidth> values = {};
#pragma unroll 1
      for (int done = 0; done < count; done += kLanes) {
        Run<Index, kLanes> next;
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) {
          next[lane] = positions[lane];
        }
        const auto some =
            apply(Lanes(arguments_.body, next, kLanes == 1 ? 1 : min(count - done, kLanes)));
#pragma unroll
        for (int lane = 0; lane < kWidth; ++lane) {
          values[lane] = lane >= done ? some[lane % kLanes] : values[lane];
          positions[lane] = positions[min(lane + kLanes, kWidth - 1)];
        }
      }
      return values;
    }
  }

  // What one of the blocks that split this unit made of it.
  EXT_INLINE Partial& part(int block, int output) const {
    const int teams = kThreads >> int(arguments_.team_shift);
    return static_cast<Partial*>(
        arguments_
            .parts)[((block * kOutputs + output) * gridDim.x + blockIdx.x) * teams + team_number()];
  }

  const Arguments& arguments_;
  const int team_;
  int member_;
  int spacing_;  // the distance in threads between a team's members
  int gap_;      // between a thread's lanes
  int lag_;      // in a striped row: the steps between the first thread of its stripes and this one
  Index starts_[kOutputs];
  Index first_output_;
  int outputs_;
};

}  // namespace ext::cuda
