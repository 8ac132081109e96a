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
        for_each_row<kWidth>(arguments_.body, position_of(step), lanes_at(step),
                             [&](const auto& lanes) { absorb(subtotals, lanes, step); });
      }
#pragma unroll
      for (int lane = 0; lane < kWidth; ++lane) {
        totals[lane].merge(subtotals[lane]);
      }
    }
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
    decltype(totals[0].result()) values[kOutputs];
    decltype(totals[0].position()) indices[kOutputs];
#pragma unroll
    for (int output = 0; output < kOutputs; ++output) {
      values[output] = totals[output].result();
      indices[output] = totals[output].position();
    }
    for_each_row<kOutputs>(arguments_.finish, first_output_, outputs_, [&](const auto& lanes) {
      Finish::apply(lanes, arguments_.fault, values, indices);
    });
  }
};

}  // namespace ext::cuda
