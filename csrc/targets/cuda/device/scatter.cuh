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
  Word length;
  Divisor turns;  // the threads of a lane
  Divisor inner;
  ScatterTables tables;
  Body::Space space;
};

template <class Reducer, class T, int kSlot, class Body>
class Scatterer {
 public:
  explicit EXT_INLINE Scatterer(const ScatterArguments<Body>& arguments) : arguments_(arguments) {}

  EXT_INLINE void run() {
    using enum ScatterStep;
    const ScatterStep step = kIsAtomic ? Atomic : arguments_.step;
    if (step == Warps) {
      apply_by_warps();
      return;
    }
    const Index thread = thread_number();
    if (thread >= Index(arguments_.threads)) {
      return;
    }
    const Index row = arguments_.inner.quotient(thread);
    column_ = thread - row * inner_;
    slab_ = arguments_.turns.quotient(row);
    const Index turn = row - slab_ * Index(arguments_.turns.size);
    if (step == Segments) {
      apply_piece(turn);
      return;
    }
#pragma unroll 1
    for (Index rank = turn; rank < (step == Lanes ? length_ : turn + 1); ++rank) {
      take(step, rank, evaluate(rank, step == Keys || step == Claim));
    }
  }

 private:
  using Key = Pick<sizeof(Index) == 4, UInt32, UInt64>::Type;
  using Lane = StridedLanes<typename Body::Space, 1>;
  static constexpr bool kIsAtomic = kSame<Reducer, Sum> && Integer<T> && sizeof(T) >= 4;

  struct Entry {
    T value;
    T* element;  // null outside the span
    Int64 displacement;
  };

  EXT_INLINE Lane lane_at(Index rank) const {
    // A rehearsal of shared displacements has threads for one lane only.
    return {arguments_.space, (slab_ * length_ + rank) * Index(tables_.all_inner) + column_, 0, 1};
  }

  EXT_INLINE Entry evaluate(Index rank, bool is_rehearsal = false) const {
    const Rehearsable<Lane> lanes{lane_at(rank), is_rehearsal};
    Int64 displacement = 0;
    const T value = Body::apply(lanes, arguments_.fault, displacement)[0];
    const bool is_within = Word(displacement) <= arguments_.space.spans[kSlot];
    return {value, is_within ? lanes.template element<T>(kSlot, 0) + displacement : nullptr,
            displacement};
  }

  // Where this lane's keys and their order begin.
  EXT_INLINE Index table_row() const {
    return tables_.is_shared ? 0 : (slab_ * inner_ + column_) * length_;
  }

  EXT_INLINE void take(ScatterStep step, Index rank, const Entry& entry) const {
    if (step == ScatterStep::Keys) {
      static_cast<Key*>(tables_.keys)[table_row() + rank] =
          entry.element ? Key(entry.displacement) : Key(arguments_.space.spans[kSlot] + 1);
    } else if (entry.element == nullptr) {
      return;
    } else if constexpr (kIsAtomic) {
      using Bits = Pick<sizeof(T) == 4, UInt32, UInt64>::Type;
      atomicAdd(reinterpret_cast<Bits*>(entry.element), Bits(entry.value));
    } else if (step == ScatterStep::Lanes) {
      *entry.element = Reducer::apply(*entry.element, entry.value);
    } else if constexpr (kSame<Reducer, Replace>) {
      UInt32* const last =
          tables_.ranks + (tables_.is_shared ? entry.displacement
                                             : entry.element - static_cast<T*>(tables_.origin));
      if (step == ScatterStep::Claim) {
        atomicMax(last, UInt32(rank));
      } else if (*last == UInt32(rank)) {
        *entry.element = entry.value;
      }
    }
  }

  // Each warp has a lane, and takes 32 of its entries at a time. The block computes them together,
  // since across lanes is where memory may be contiguous.
  EXT_INLINE void apply_by_warps() {
    constexpr int kWarps = kThreads / 32;
    const Index nowhere = lowest<Index>();
    __shared__ alignas(T) char storage[kWarps][33 * sizeof(T)];
    __shared__ Index offsets[kWarps][33];
    const auto values = [&](int warp) { return reinterpret_cast<T*>(storage[warp]); };
    T* const base = arguments_.space.template pointer<T>(kSlot);
    const int warp = threadIdx.x / 32;
    const int member = threadIdx.x % 32;
    const int for_warp = inner_ > 1 ? threadIdx.x % kWarps : warp;
    const int for_member = inner_ > 1 ? threadIdx.x / kWarps : member;
    const Index lane = Index(blockIdx.x) * kWarps + for_warp;
    slab_ = arguments_.inner.quotient(lane);
    column_ = lane - slab_ * inner_;
#pragma unroll 1
    for (Index rank = for_member; rank - for_member < length_; rank += 32) {
      Index offset = nowhere;
      if (lane < Index(arguments_.threads / 32) && rank < length_) {
        const Entry entry = evaluate(rank);
        values(for_warp)[for_member] = entry.value;
        offset = entry.element ? Index(entry.element - base) : nowhere;
      }
      offsets[for_warp][for_member] = offset;
      __syncthreads();
      offset = offsets[warp][member];
      UInt32 equals = __match_any_sync(~0U, offset);
      if (offset != nowhere && (equals & -equals) == 1U << member) {
        T total = base[offset];
#pragma unroll 1
        for (; equals != 0; equals &= equals - 1) {
          total = Reducer::apply(total, values(warp)[31 - __clz(equals & -equals)]);
        }
        base[offset] = total;
      }
      __syncthreads();
    }
  }

  // The items of a level lie `spacing` ranks apart. Those of the first level are the entries. A run
  // of equal keys is cut at each multiple of kPiece items that has as many of the run before it.
  // The first piece goes to the element, and each other one becomes an item of the next level.
  EXT_INLINE void apply_piece(Index turn) const {
    const auto spacing = Int64(tables_.spacing);
    const auto items = Index(tables_.items);
    const Index pieces = Index(arguments_.turns.size) - items;
    // The later pieces have threads of their own, so that whole warps are busy with them.
    const bool is_first = turn < items;
    Index item = is_first ? turn : (turn - items) * kPiece;
    const Key* const keys = static_cast<const Key*>(tables_.keys) + table_row();
    const Key key = keys[item * spacing];
    const auto reaches = [&](Index earlier) {
      return earlier >= 0 && keys[earlier * spacing] == key;
    };
    const auto is_cut = [&] { return item % kPiece == 0 && reaches(item - kPiece); };
    const bool starts_run =
        spacing == 1 ? !reaches(item - 1) : reaches(item - 1) && !reaches(item - 2);
    if (is_first ? !starts_run : !is_cut()) {
      return;
    }
    T* const to = !is_first ? static_cast<T*>(tables_.next_parts) +
                                  ((slab_ * pieces + item / kPiece) * inner_ + column_)
                  : key <= arguments_.space.spans[kSlot]
                      ? lane_at(0).template element<T>(kSlot, 0) + key
                      : nullptr;
    bool has_total = is_first && to != nullptr;
    T total = has_total ? *to : T();
#pragma unroll 1
    do {
      const T value =
          spacing == 1
              ? evaluate(tables_.ranks[table_row() + item]).value
              : static_cast<const T*>(tables_.parts)[(slab_ * items + item) * inner_ + column_];
      total = has_total ? Reducer::apply(total, value) : value;
      has_total = true;
    } while (++item < items && reaches(item) && !is_cut());
    if (to != nullptr) {
      *to = total;
    }
  }

  const ScatterArguments<Body>& arguments_;
  const ScatterTables& tables_ = arguments_.tables;
  const Index length_ = arguments_.length;
  const Index inner_ = arguments_.inner.size;
  Index slab_;
  Index column_;
};

template <class Reducer, class T, int kSlot, class Body>
EXT_INLINE void scatter(const ScatterArguments<Body>& arguments) {
  Scatterer<Reducer, T, kSlot, Body>(arguments).run();
}

}  // namespace ext::cuda
