// The kernel of a row sequence. A block takes a few rows through every step, and then the next few.
// What one step writes for the next has not left the cache by then.
#pragma once

#include "targets/cuda/device/map.cuh"
#include "targets/cuda/device/reduce.cuh"

namespace ext::cuda {

struct RowArguments {
  Word rows;
  Word rows_at_a_time;
};

template <class Arguments>
struct StepArguments {
  Word per_row;  // a map's positions, or a reduction's results
  Arguments kernel;
};

// How far this block's present rows lie beyond its part of the locals.
EXT_INLINE Index& rewound_rows() {
  __shared__ Index rows;
  return rows;
}

EXT_INLINE Index local_shift(const auto& lanes, int slot) {
  return rewound_rows() * Index(lanes.space.spans[slot]);
}

// `steps` takes the first row and the end, and every step ends with a barrier.
EXT_INLINE void for_each_turn(const RowArguments& arguments, auto steps) {
  const auto count = Index(arguments.rows_at_a_time);
  const Index own = Index(blockIdx.x) * count;
#pragma unroll 1
  for (Index first = own; first < Index(arguments.rows); first += Index(gridDim.x) * count) {
    if (threadIdx.x == 0) {
      rewound_rows() = first - own;
    }
    __syncthreads();
    steps(first, min(first + count, Index(arguments.rows)));
  }
}

template <class Body>
EXT_INLINE void map_rows(const StepArguments<MapArguments<Body>>& step, Index first, Index end) {
  const auto per_row = Index(step.per_row);
#pragma unroll 1
  for (Index position = first * per_row + Index(threadIdx.x) * Body::kWidth;
       position < end * per_row; position += kThreads * Body::kWidth) {
    map_run(step.kernel, position, end * per_row);
  }
  __syncthreads();
}

// The teams are those of the reduction alone, so it adds in the same order.
template <class Partial, class Body, class Finish>
EXT_INLINE void reduce_rows(const StepArguments<ReduceArguments<Body, Finish>>& step, Index first,
                            Index end) {
  const auto per_row = Index(step.per_row);
#pragma unroll 1
  for (Index unit = first * per_row; unit < end * per_row;
       unit += kThreads >> int(step.kernel.team_shift)) {
    Reduce<Body, Finish, Partial, true>(step.kernel, unit, end * per_row).run();
    __syncthreads();
  }
}

}  // namespace ext::cuda
