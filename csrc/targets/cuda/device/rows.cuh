// The kernel of a row sequence. A block takes a few rows through every step, and then the next few.
// What several steps touch stays in shared memory meanwhile, as far as there is room.
#pragma once

#include "targets/cuda/device/map.cuh"
#include "targets/cuda/device/reduce.cuh"

namespace ext::cuda {

struct RowArguments {
  Word rows;
  Word rows_at_a_time;
  Word home_count;
  RowHome homes[RowHome::kMost];
};

template <class Arguments>
struct StepArguments {
  Word per_row;  // a map's positions, or a reduction's results
  Arguments kernel;
};

// For each home, and then for the arrays without one: where address 0 has moved to for the block's
// present rows. As pointers, since the compiler must not take the results for global ones.
EXT_INLINE char*& moved_origin(int home) {
  __shared__ char* origins[RowHome::kMost + 1];
  return origins[home];
}

template <int kAccesses, int kConstantCount, int kMaxRank>
struct RowSpace : Space<kAccesses, kConstantCount, kMaxRank> {
  Word homes[kAccesses];

  template <class T>
  EXT_INLINE T* pointer(int slot) const {
    return reinterpret_cast<T*>(moved_origin(int(homes[slot])) + Word(this->bases[slot]));
  }
};

// By the whole block, 128 bits at a time but for the ends. The two are misaligned alike.
EXT_INLINE void copy_bytes(char* to, const char* from, int bytes) {
  using Piece = Run<UInt32, 4>;
  constexpr int kPiece = sizeof(Piece);
  constexpr int kInFlight = 4;
  const int thread = threadIdx.x;
  const int head = min(bytes, int(-Word(from) % kPiece));
  const int tail = bytes - (bytes - head) % kPiece;
  const int stray = thread < head ? thread : tail + thread - head;
#pragma unroll 1
  for (int first = head + thread * kPiece; first < tail; first += kInFlight * kThreads * kPiece) {
    Piece pieces[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int at = first + i * kThreads * kPiece;
      pieces[i] = at < tail ? *reinterpret_cast<const Piece*>(from + at) : Piece();
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (const int at = first + i * kThreads * kPiece; at < tail) {
        *reinterpret_cast<Piece*>(to + at) = pieces[i];
      }
    }
  }
  if (stray < bytes) {
    to[stray] = from[stray];
  }
}

// A block's present rows of one array.
struct KeptRows {
  char* global;
  char* shared;
  int bytes;

  EXT_INLINE KeptRows(const RowHome& home, Index first, Index end)
      : global(home.memory + first * home.row_bytes),
        bytes(int((end - first) * home.row_bytes + home.common_bytes)) {
    extern __shared__ Run<char, 16> kept[];
    shared = reinterpret_cast<char*>(kept) + home.kept_at + Word(global) % 16;
  }
};

// `steps` takes the first row and the end, and every step ends with a barrier.
EXT_INLINE void for_each_turn(const RowArguments& arguments, auto steps) {
  const auto count = Index(arguments.rows_at_a_time);
  const auto homes = int(arguments.home_count);
  const Index own = Index(blockIdx.x) * count;
#pragma unroll 1
  for (Index first = own; first < Index(arguments.rows); first += Index(gridDim.x) * count) {
    const Index end = min(first + count, Index(arguments.rows));
    if (threadIdx.x == 0) {
      moved_origin(RowHome::kMost) = nullptr;
    }
#pragma unroll 1
    for (int index = 0; index < homes; ++index) {
      const RowHome& home = arguments.homes[index];
      const KeptRows rows(home, first, end);
      if (threadIdx.x == 0) {
        moved_origin(index) =
            reinterpret_cast<char*>(home.kept_at < 0 ? Word((own - first) * home.row_bytes)
                                                     : Word(rows.shared) - Word(rows.global));
      }
      if (home.is_fetched && (home.row_bytes > 0 || first == own)) {
        copy_bytes(rows.shared, rows.global, rows.bytes);
      }
    }
    __syncthreads();
    steps(first, end);
#pragma unroll 1
    for (int index = 0; index < homes; ++index) {
      if (arguments.homes[index].is_written_back) {
        const KeptRows rows(arguments.homes[index], first, end);
        copy_bytes(rows.global, rows.shared, rows.bytes);
      }
    }
    __syncthreads();
  }
}

template <class Body>
EXT_INLINE void map_rows(const StepArguments<MapArguments<Body>>& step, Index first, Index end) {
  const auto per_row = Index(step.per_row);
#pragma unroll 1
  for (Index position = first * per_row; position < end * per_row;
       position += kThreads * Body::kWidth) {
    map_runs(step.kernel, position, end * per_row);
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
    Reduce<Body, Finish, Partial, true>(step.kernel, unit, end * per_row)
        .template run</*kMaySplit=*/false>();
    __syncthreads();
  }
}

}  // namespace ext::cuda
