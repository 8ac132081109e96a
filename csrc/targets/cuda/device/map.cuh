// The map kernel: one run for each thread.
#pragma once

#include "targets/cuda/device/space.cuh"

namespace ext::cuda {

template <class Body>
struct MapArguments {
  Word fault;
  Word numel;
  // Between a thread's lanes where runs are broken: kThreads, unless a block takes a part.
  Word gap;
  Divisor blocks_per_gap;
  Body::Space space;
};

// The block's runs from `first` on, as far as they lie before `end`.
template <class Body>
EXT_INLINE void map_runs(const MapArguments<Body>& arguments, Index first, Index end) {
  using Space = Body::Space;
  constexpr int kWidth = Body::kWidth;
  if constexpr (!Body::kIsHeavy) {
    if (arguments.space.runs != Runs::Broken && end - first >= kThreads * kWidth) {
      Body::apply(WholeLanes<Space, kWidth>(arguments.space, first + Index(threadIdx.x) * kWidth),
                  arguments.fault);
      return;
    }
  }
  constexpr int kLanes = Body::kStridedLanes;
  const auto gap = Index(arguments.gap);
  Index position = first + Index(threadIdx.x);
#pragma unroll 1
  for (int done = 0; done < kWidth && position < end; done += kLanes) {
    const auto positions = evenly_spaced<kLanes>(position, gap);
    Body::apply(
        StridedLanes<Space, kLanes>(arguments.space, positions, count_before(positions, end)),
        arguments.fault);
    position += kLanes * gap;
  }
}

template <class Body>
EXT_INLINE void map(const MapArguments<Body>& arguments) {
  const auto gap = Index(arguments.gap);
  const Index group = arguments.blocks_per_gap.quotient(blockIdx.x);
  const Index part = (Index(blockIdx.x) - group * Index(arguments.blocks_per_gap.size)) * kThreads;
  if (part + Index(threadIdx.x) < gap) {
    map_runs(arguments, group * gap * Body::kWidth + part, Index(arguments.numel));
  }
}

}  // namespace ext::cuda
