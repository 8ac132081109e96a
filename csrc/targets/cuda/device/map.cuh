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

template <class Body>
EXT_INLINE void map(const MapArguments<Body>& arguments) {
  constexpr int kWidth = Body::kWidth;
  const Index position = (Index(blockIdx.x) * kThreads + Index(threadIdx.x)) * kWidth;
  const Index remaining = Index(arguments.numel) - position;
  if (arguments.space.is_dense && remaining >= kWidth) {
    Body::apply(DenseLanes<typename Body::Space, kWidth>{arguments.space, position},
                arguments.fault);
  } else {
    for_each_row<kWidth>(arguments.space, position, remaining < kWidth ? int(remaining) : kWidth,
                         [&](const auto& lanes) { Body::apply(lanes, arguments.fault); });
  }
}

}  // namespace ext::cuda
