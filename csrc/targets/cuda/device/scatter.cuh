// The scatter kernel. Floating-point atomics would add in a different order each time, so one
// thread applies all that meets at an element. steps.cuh lists the ways of finding that thread.
#pragma once

#include "targets/cuda/device/space.cuh"

namespace ext::cuda {

template <class Body>
struct ScatterArguments {
  Word fault;
  ScatterStep step;
  Word threads;
  Divisor length;
  Divisor inner;
  Word* keys;
  const Int64* order;  // the entries by key
  const void* origin;  // the element whose key is 0, for the first lane
  Word skipped_key;
  Body::Space space;
};

template <class Reducer, class T, int kSlot, class Body>
EXT_INLINE void scatter(const ScatterArguments<Body>& arguments) {
  using enum ScatterStep;
  const ScatterStep step = arguments.step;
  const Index thread = Index(blockIdx.x) * kThreads + Index(threadIdx.x);
  if (thread >= Index(arguments.threads)) {
    return;
  }
  const auto length = Index(arguments.length.size);
  const auto inner = Index(arguments.inner.size);
  const Index row = step == Keys ? thread : arguments.inner.quotient(thread);
  const Index column = step == Keys ? 0 : thread - row * inner;
  const Index slab = step == Lanes ? row : arguments.length.quotient(row);
  Index rank = step == Lanes ? 0 : row - slab * length;

  const auto follows_its_equal = [&](Index later) {
    const Word key = arguments.keys[arguments.order[later]];
    return key != arguments.skipped_key && key == arguments.keys[arguments.order[later - 1]];
  };
  if (step == Segments && rank > 0 && follows_its_equal(rank)) {
    return;
  }
  do {
    const Index entry = step == Segments ? Index(arguments.order[rank]) : rank;
    const Rehearsable<StridedLanes<typename Body::Space, 1>> lanes{
        {arguments.space, (slab * length + entry) * inner + column, 0, 1}, step == Keys};
    Int64 displacement = 0;
    const T value = Body::apply(lanes, arguments.fault, displacement)[0];
    const bool is_within = Word(displacement) <= arguments.space.spans[kSlot];
    T* element = lanes.template element<T>(kSlot, 0) + displacement;
    if (step == Keys) {
      arguments.keys[rank] =
          is_within ? element - static_cast<const T*>(arguments.origin) : arguments.skipped_key;
    } else if (is_within && step != Atomic) {
      *element = Reducer::apply(*element, value);
    } else if constexpr (kSame<Reducer, Sum> && Integer<T> && sizeof(T) >= 4) {
      using Bits = Pick<sizeof(T) == 4, UInt32, UInt64>::Type;
      if (is_within) {
        atomicAdd(reinterpret_cast<Bits*>(element), Bits(value));
      }
    }
  } while (++rank < length && (step == Lanes || (step == Segments && follows_its_equal(rank))));
}

}  // namespace ext::cuda
