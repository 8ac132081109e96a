// The kernel of a map that reads transposed arrays. A block takes a tile of the first two
// dimensions. It reads those arrays along the second, and turns them in shared memory.
#pragma once

#include "targets/cuda/device/space.cuh"

namespace ext::cuda {

template <class Body>
struct TurnArguments {
  Word fault;
  Divisor tiles[2];  // along each of the two dimensions
  Word first_shift;  // log2 of a tile's side along the first; neither side exceeds kThreads
  Body::Space space;
};

constexpr int kTileLanes = (1 << kTurnedTileShift) / kThreads;

// The padding puts the elements of a column into different banks.
template <Word kBytes>
EXT_INLINE char* tile_element(int number) {
  __shared__ alignas(16) char storage[(33 << kTurnedTileShift) / 32 * kBytes];
  return storage + (number + (number >> 5)) * kBytes;
}

template <class Space>
class TileLanes : public StridedLanes<Space, kTileLanes> {
  using Lanes = StridedLanes<Space, kTileLanes>;

 public:
  template <class Body>
  explicit EXT_INLINE TileLanes(const TurnArguments<Body>& arguments)
      : Lanes(arguments.space), across_(arguments.space), shift_(int(arguments.first_shift)) {
    const Space& space = arguments.space;
    const int shifts[] = {shift_, kTurnedTileShift - shift_};
    Index rest = blockIdx.x;
    Index corner[2];
#pragma unroll
    for (int dim = 0; dim < 2; ++dim) {
      const Index outside = arguments.tiles[dim].quotient(rest);
      corner[dim] = (rest - outside * Index(arguments.tiles[dim].size)) << shifts[dim];
      rest = outside;
    }
    const Index sizes[] = {Index(space.sizes[0].size), Index(space.sizes[1].size)};
    const StridedLanes<Space, 1> origin(space, (rest * sizes[1] + corner[1]) * sizes[0] + corner[0],
                                        0, 1);

    // Neighbouring threads go along one dimension, and a thread's lanes along the other.
    const auto place = [&](Lanes& lanes, int along, int other) {
      const int near = threadIdx.x & ((1 << shifts[along]) - 1);
      const auto far =
          evenly_spaced<kTileLanes>(threadIdx.x >> shifts[along], kThreads >> shifts[along]);
      lanes.count =
          near < sizes[along] - corner[along] ? count_before(far, sizes[other] - corner[other]) : 0;
#pragma unroll
      for (int lane = 0; lane < kTileLanes; ++lane) {
#pragma unroll
        for (int slot = 0; slot < Space::kAccesses; ++slot) {
          lanes.offsets[lane][slot] = origin.offset(slot, 0) +
                                      near * Index(space.strides[along][slot]) +
                                      far[lane] * Index(space.strides[other][slot]);
        }
      }
    };
    place(*this, 0, 1);
    place(across_, 1, 0);
  }

  // Every thread of the block must call it.
  template <class T>
  EXT_INLINE Run<T, kTileLanes> load_turned(int slot) const {
    const auto element = [](int number) -> T& {
      return *reinterpret_cast<T*>(tile_element<sizeof(T)>(number));
    };
    Run<T, kTileLanes> run = across_.template load<T>(slot);
    const int second_shift = kTurnedTileShift - shift_;
#pragma unroll
    for (int lane = 0; lane < kTileLanes; ++lane) {
      const int number = threadIdx.x + lane * kThreads;
      const int second = number & ((1 << second_shift) - 1);
      element((second << shift_) + (number >> second_shift)) = run[lane];
    }
    __syncthreads();
#pragma unroll
    for (int lane = 0; lane < kTileLanes; ++lane) {
      run[lane] = element(threadIdx.x + lane * kThreads);
    }
    __syncthreads();
    return run;
  }

 private:
  Lanes across_;
  int shift_;
};

template <class Body>
EXT_INLINE void turn(const TurnArguments<Body>& arguments) {
  Body::apply(TileLanes<typename Body::Space>(arguments), arguments.fault);
}

}  // namespace ext::cuda
