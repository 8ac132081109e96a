// The reduce kernel. Where blocks split a unit, the one that ends last combines their parts in a
// fixed order.
#pragma once

#include "targets/cuda/device/team.cuh"

namespace ext::cuda {

template <class Body, class Finish, class Partial, bool kRows>
class Reduce : Team<Body, Finish, Partial, kRows> {
  EXT_USING_TEAM;

 public:
  using Base::Base;

  template <bool kMaySplit = true>
  EXT_INLINE void run() {
    Partial totals[kWidth];
    if (outputs_ > 0) {
      accumulate(totals);
    }
    if constexpr (kRows) {
      if (arguments_.is_striped) {
        unstripe(totals);
      }
#pragma unroll
      for (int lane = 1; lane < kWidth; ++lane) {
        totals[0].merge(totals[lane]);
      }
    }
    combine_team(totals);
    if (kMaySplit && gridDim.y > 1 && !collect_parts(totals)) {
      return;
    }
    if (member_ == 0 && outputs_ > 0) {
      finish(totals);
    }
  }

 private:
  // Subtotals of this many steps keep long sums accurate.
  static constexpr int kFanIn = 32;

  EXT_INLINE void accumulate(Partial (&totals)[kWidth]) const {
    const auto steps = Index(arguments_.steps);
    const Index begin = Index(blockIdx.y) * Index(arguments_.steps_per_block);
    const Index end = min(steps, begin + Index(arguments_.steps_per_block));
#pragma unroll 1
    for (Index first = begin; first < end; first += kFanIn * team_) {
      Partial subtotals[kWidth];
      const Index last = min(end, first + kFanIn * team_);
      Index step = first + member_;
      if constexpr (!Body::kIsHeavy) {
        // Only a row's last run can be short.
        const Index whole = kRows ? min(last, Index(arguments_.length) / kWidth) : last;
        if (Body::kUnroll > 1 && arguments_.body.runs == Runs::Dense) {
          absorb_runs<Runs::Dense, Body::kUnroll>(subtotals, step, whole);
        } else if (arguments_.body.runs != Runs::Broken) {
          absorb_runs<Runs::Whole, 1>(subtotals, step, whole);
        }
      }
#pragma unroll 1
      for (; step - lag_ < last; step += team_) {
        const int count = lanes_at(step);
        const auto values = strided_values(
            step, count, [&](const auto& lanes) { return Body::apply(lanes, arguments_.fault); });
        absorb(subtotals, values, indices_at(step), count);
      }
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) {
        totals[lane].merge(subtotals[lane]);
      }
    }
  }

  template <Runs kRuns, int kUnroll>
  EXT_INLINE void absorb_runs(Partial (&partials)[kWidth], Index& step, Index end) const {
    const int count = int((end - step + team_ - 1) >> int(arguments_.team_shift));
#pragma unroll kUnroll
    for (int i = 0; i < count; ++i, step += team_) {
      const WholeLanes<typename Body::Space, kWidth, kRuns> lanes(arguments_.body, start_of(step));
      absorb(partials, Body::apply(lanes, arguments_.fault),
             evenly_spaced<kWidth>(kRows ? step * kWidth : step, kRows), kWidth);
    }
  }

  static EXT_INLINE void absorb(Partial (&partials)[kWidth], const auto& values,
                                const Run<Index, kWidth>& indices, int count) {
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if (lane < count) {
        partials[lane].merge(Partial::of(values[lane], indices[lane]));
      }
    }
  }

  // Hands each total to the lane that would have made it from whole runs. Every thread of the warp
  // must call it.
  EXT_INLINE void unstripe(Partial (&totals)[kWidth]) const {
    Partial stripes[kWidth];
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      stripes[lane] = totals[lane];
    }
#pragma unroll 1
    for (int first = 0; first < kWidth * gap_; first += gap_) {
      const Partial stripe = stripes[0];
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) {
        const int source = lag_ * kWidth + lane - first;
        const Partial total = stripe.moved([&](auto field) {
          return decltype(field)(__shfl_sync(~0U, +field, source & (gap_ - 1), gap_));
        });
        if (source >= 0) {
          totals[lane] = total;
        }
        stripes[lane] = stripes[min(lane + 1, kWidth - 1)];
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

  // Volatile, to read past this multiprocessor's cache.
  static EXT_INLINE Partial published(const Partial& part) {
    if constexpr (sizeof(Partial) == sizeof(Word)) {
      return from_bits<Partial>(Word(*reinterpret_cast<const volatile Word*>(&part)));
    } else {
      return part.moved(
          []<class T>(const T& field) -> T { return *static_cast<const volatile T*>(&field); });
    }
  }

  // Publishes this block's part. In the block that ends last, combines all parts and returns true.
  EXT_INLINE bool collect_parts(Partial (&totals)[kWidth]) const {
    if (member_ == 0 && outputs_ > 0) {
#pragma unroll
      for (int output = 0; output < kOutputs; ++output) {
        if (output < outputs_) {
          part(blockIdx.y, output) = totals[output];
        }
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
        if (output < outputs_) {
          totals[output].merge(published(part(block, output)));
        }
      }
    }
    combine_team(totals);
    return true;
  }

  EXT_INLINE void finish(const Partial (&totals)[kWidth]) const {
    decltype(totals[0].result()) values[kOutputs];
    decltype(totals[0].position()) indices[kOutputs];
#pragma unroll
    for (int output = 0; output < kOutputs; ++output) {
      values[output] = totals[output].result();
      indices[output] = totals[output].position();
    }
    using Space = Finish::Space;
    if constexpr (!kRows && !Finish::kIsHeavy) {
      if (arguments_.finish.runs != Runs::Broken) {
        Finish::apply(WholeLanes<Space, kOutputs>(arguments_.finish, first_output_),
                      arguments_.fault, values, indices);
        return;
      }
    }
    Finish::apply(StridedLanes<Space, kOutputs>(arguments_.finish, first_output_, gap_, outputs_),
                  arguments_.fault, values, indices);
  }
};

}  // namespace ext::cuda
