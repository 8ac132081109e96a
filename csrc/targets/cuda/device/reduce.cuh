// The reduce kernel.
//
// A unit is what one team of threads reduces: one output when the reduced dimension is innermost
// (rows), else a run of adjacent outputs (columns). Either way, neighbouring threads read
// neighbouring runs. Where units are too few to fill the GPU, several blocks split each unit, and
// the block that ends last combines their parts in a fixed order.
#pragma once

#include "targets/cuda/device/space.cuh"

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

template <class Reducer, class T, bool kIndexed>
struct Partial {
  T value = Reducer::template identity<T>();

  static EXT_INLINE Partial of(T value, Index) { return {value}; }
  EXT_INLINE Index position() const { return 0; }
  EXT_INLINE void merge(const Partial& other) { value = Reducer::apply(value, other.value); }
  template <class Move>
  EXT_INLINE Partial moved(Move move) const {
    return {move(value)};
  }
};

template <class Reducer, class T>
struct Partial<Reducer, T, true> {
  T value = Reducer::template identity<T>();
  Index index = highest<Index>();

  static EXT_INLINE Partial of(T value, Index index) { return {value, index}; }
  EXT_INLINE Index position() const { return index; }
  EXT_INLINE void merge(const Partial& other) {
    if (replaces<Reducer>(other.value, other.index, value, index)) {
      *this = other;
    }
  }
  template <class Move>
  EXT_INLINE Partial moved(Move move) const {
    return {move(value), move(index)};
  }
};

template <class Body, class Finish, class Partial, bool kRows>
class Reduce {
 public:
  using Arguments = ReduceArguments<Body, Finish>;

  explicit EXT_INLINE Reduce(const Arguments& arguments)
      : arguments_(arguments), team_(1 << int(arguments.team_shift)) {
    const int teams = kThreads >> int(arguments.team_shift);
    const int team = kRows ? threadIdx.x >> int(arguments.team_shift) : threadIdx.x & (teams - 1);
    member_ = kRows ? threadIdx.x & (team_ - 1)
                    : threadIdx.x >> (kThreadsShift - int(arguments.team_shift));
    spacing_ = kRows ? 1 : teams;
    unit_ = Index(blockIdx.x) * teams + team;
    const auto length = Index(arguments.length);
    const auto inner = Index(arguments.inner);
    if (unit_ >= Index(arguments.units)) {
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

  EXT_INLINE void run() {
    Partial totals[kWidth];
    if (outputs_ > 0) {
      accumulate(totals);
    }
    if constexpr (kRows) {
#pragma unroll
      for (int lane = 1; lane < kWidth; ++lane) {
        totals[0].merge(totals[lane]);
      }
    }
    combine_team(totals);
    if (gridDim.y > 1 && !collect_parts(totals)) {
      return;
    }
    if (member_ == 0) {
      finish(totals);
    }
  }

 private:
  static constexpr int kWidth = Body::kWidth;
  static constexpr int kOutputs = kRows ? 1 : kWidth;
  static constexpr int kThreadsShift = 8;
  // Subtotals of this many steps keep long sums accurate.
  static constexpr int kFanIn = 32;

  EXT_INLINE void accumulate(Partial (&totals)[kWidth]) const {
    const auto steps = Index(arguments_.steps);
    const Index begin = Index(blockIdx.y) * Index(arguments_.steps_per_block);
    const Index end = min(steps, begin + Index(arguments_.steps_per_block));
    for (Index first = begin + member_; first < end; first += kFanIn * team_) {
      Partial subtotals[kWidth];
      const Index last = min(end, first + kFanIn * team_);
      Index step = first;
      if (arguments_.body.is_dense) {
        // Only a row's last run can be short.
        const Index whole = kRows ? min(last, Index(arguments_.length) / kWidth) : last;
        const int count = int((whole - first + team_ - 1) >> int(arguments_.team_shift));
#pragma unroll Body::kUnroll
        for (int i = 0; i < count; ++i, step += team_) {
          absorb(subtotals,
                 DenseLanes<typename Body::Space, kWidth>{arguments_.body, position_of(step)},
                 step);
        }
      }
#pragma unroll 1
      for (; step < last; step += team_) {
        const int count =
            kRows ? int(min(Index(kWidth), Index(arguments_.length) - step * kWidth)) : outputs_;
        for_each_row<kWidth>(arguments_.body, position_of(step), count,
                             [&](const auto& lanes) { absorb(subtotals, lanes, step); });
      }
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) {
        totals[lane].merge(subtotals[lane]);
      }
    }
  }

  EXT_INLINE Index position_of(Index step) const {
    return first_position_ + step * (kRows ? Index(kWidth) : Index(arguments_.inner));
  }

  template <class Lanes>
  EXT_INLINE void absorb(Partial (&partials)[kWidth], const Lanes& lanes, Index step) const {
    const auto values = Body::apply(lanes, arguments_.fault);
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if (lanes.is_active(lane)) {
        partials[lane].merge(Partial::of(values[lane], kRows ? step * kWidth + lane : step));
      }
    }
  }

  // Leaves the team's result with its first member. Every thread of the block must call it.
  EXT_INLINE void combine_team(Partial (&totals)[kWidth]) const {
    __shared__ alignas(Partial) char storage[kOutputs][kThreads * sizeof(Partial)];
    const auto shared = [&](int output, int thread) -> Partial& {
      return reinterpret_cast<Partial*>(storage[output])[thread];
    };
    int half = team_ / 2;
#pragma unroll 1
    for (; half * spacing_ >= 32; half /= 2) {
      if (member_ >= half && member_ < 2 * half) {
#pragma unroll
        for (int output = 0; output < kOutputs; ++output) {
          shared(output, threadIdx.x) = totals[output];
        }
      }
      __syncthreads();
      if (member_ < half) {
#pragma unroll
        for (int output = 0; output < kOutputs; ++output) {
          totals[output].merge(shared(output, threadIdx.x + half * spacing_));
        }
      }
    }
#pragma unroll 1
    for (; half > 0; half /= 2) {
#pragma unroll
      for (int output = 0; output < kOutputs; ++output) {
        totals[output].merge(totals[output].moved([&](auto field) {
          return decltype(field)(__shfl_down_sync(~0U, +field, half * spacing_));
        }));
      }
    }
  }

  // Publishes this block's part. In the block that ends last, combines all parts and returns true.
  EXT_INLINE bool collect_parts(Partial (&totals)[kWidth]) const {
    const auto part = [&](int block, int output) -> Partial& {
      return static_cast<Partial*>(
          arguments_.parts)[(block * kOutputs + output) * Index(arguments_.units) + unit_];
    };
    if (member_ == 0 && outputs_ > 0) {
#pragma unroll
      for (int output = 0; output < kOutputs; ++output) {
        part(blockIdx.y, output) = totals[output];
      }
      __threadfence();
    }
    __shared__ bool is_last;
    __syncthreads();
    if (threadIdx.x == 0) {
      is_last = atomicInc(arguments_.tickets + blockIdx.x, gridDim.y - 1) == gridDim.y - 1;
    }
    __syncthreads();
    if (!is_last) {
      return false;
    }
    __threadfence();
#pragma unroll
    for (int output = 0; output < kOutputs; ++output) {
      totals[output] = {};
    }
#pragma unroll 1
    for (int block = member_; outputs_ > 0 && block < gridDim.y; block += team_) {
#pragma unroll
      for (int output = 0; output < kOutputs; ++output) {
        // Volatile, to read past this multiprocessor's cache.
        totals[output].merge(part(block, output).moved([]<class T>(const T& field) -> T {
          return *static_cast<const volatile T*>(&field);
        }));
      }
    }
    combine_team(totals);
    return true;
  }

  EXT_INLINE void finish(const Partial (&totals)[kWidth]) const {
    Run<decltype(Partial::value), kOutputs> values;
    Run<Int64, kOutputs> indices;
#pragma unroll
    for (int output = 0; output < kOutputs; ++output) {
      values[output] = totals[output].value;
      indices[output] = totals[output].position();
    }
    for_each_row<kOutputs>(arguments_.finish, first_output_, outputs_, [&](const auto& lanes) {
      Finish::apply(lanes, arguments_.fault, values, indices);
    });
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
