// The map kernel: one run for each thread.
#pragma once

#include "targets/cuda/device/space.cuh"

namespace ext::cuda {

template <class Body>
struct MapArguments {
  Word fault;
  Word numel;
  Body::Space space;
};

// The run at a position, as far as it lies before `end`.
template <class Body>
EXT_INLINE void map_run(const MapArguments<Body>& arguments, Index position, Index end) {
  constexpr int kWidth = Body::kWidth;
  const Index remaining = end - position;
  if (arguments.space.is_dense && remaining >= kWidth) {
    Body::apply(DenseLanes<typename Body::Space, kWidth>{arguments.space, position},
                arguments.fault);
  } else {
    for_each_row<kWidth>(arguments.space, position, remaining < kWidth ? int(remaining) : kWidth,
                         [&](const auto& lanes) { Body::apply(lanes, arguments.fault); });
  }
}

template <class Body>
EXT_INLINE void map(const MapArguments<Body>& arguments) {
  map_run(arguments, (Index(blockIdx.x) * kThreads + Index(threadIdx.x)) * Body::kWidth,
          Index(arguments.numel));
}

}  // namespace ext::cuda
