// The scan kernel. A team takes one run for each member at a time, and carries its total on. Where
// blocks split a unit, a rehearsal first finds each block's total.
#pragma once

#include "targets/cuda/device/team.cuh"

namespace ext::cuda {

template <class Body, class Finish>
struct ScanArguments {
  ReduceArguments<Body, Finish> team;
  Word is_rehearsal;
};

template <class Body, class Finish, class T, class Partial, bool kRows>
class Scan : Team<Body, Finish, Partial, kRows> {
  EXT_USING_TEAM;

 public:
  using Base::Base;

  EXT_INLINE void run(bool is_rehearsal) {
    Partial before[kOutputs];
    for (int first = 0; !is_rehearsal && first < blockIdx.y; first += team_) {
#pragma unroll
      for (int output = 0; output < kOutputs; ++output) {
        const bool has_part = output < outputs_ && first + member_ < blockIdx.y;
        before[output] = has_part ? part(first + member_, output) : Partial();
      }
      take_turns(before);
    }

    const Index begin = Index(blockIdx.y) * Index(arguments_.steps_per_block);
    const Index end = min(Index(arguments_.steps), begin + Index(arguments_.steps_per_block));
#pragma unroll 1
    for (Index step = begin + member_; step - member_ < end; step += team_) {
      const int count = outputs_ > 0 && step < end ? lanes_at(step) : 0;
      Partial running[kWidth];
      read(running, step, count, is_rehearsal);
#pragma unroll
      for (int output = 0; output < kOutputs; ++output) {
        before[output] = running[kRows ? kWidth - 1 : output];
      }
      take_turns(before);
      if (!is_rehearsal) {
        write(before, running, step, count);
      }
    }

    if (is_rehearsal && member_ == 0) {
#pragma unroll
      for (int output = 0; output < kOutputs; ++output) {
        if (output < outputs_) {
          part(blockIdx.y, output) = carried_[output];
        }
      }
    }
  }

 private:
  EXT_INLINE auto values_at(Index step, int count, bool is_rehearsal) const {
    const auto apply = [&]<class Lanes>(const Lanes& lanes) {
      return Body::apply(Rehearsable<Lanes>{lanes, is_rehearsal}, arguments_.fault);
    };
    if constexpr (!Body::kIsHeavy) {
      if (arguments_.body.runs != Runs::Broken && count == kWidth) {
        return apply(WholeLanes<typename Body::Space, kWidth>(arguments_.body, start_of(step)));
      }
    }
    return strided_values(step, count, apply);
  }

  // In a row, the run is scanned by itself.
  EXT_INLINE void read(Partial (&running)[kWidth], Index step, int count, bool is_rehearsal) const {
    const auto values = values_at(step, count, is_rehearsal);
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      if (lane < count) {
        running[lane] = Partial::of(decltype(Partial::value)(values[lane]), indices_at(step)[lane]);
      }
    }
#pragma unroll
    for (int lane = 1; kRows && lane < kWidth; ++lane) {
      running[lane] = lane < count ? joined(running[lane - 1], running[lane]) : running[lane - 1];
    }
  }

  EXT_INLINE void write(const Partial (&before)[kOutputs], const Partial (&running)[kWidth],
                        Index step, int count) const {
    Run<T, kWidth> values;
    Run<Int64, kWidth> indices;
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane) {
      const Partial result = joined(before[kRows ? 0 : lane], running[lane]);
      values[lane] = T(result.value);
      indices[lane] = result.position();
    }
    using Space = Finish::Space;
    if (arguments_.finish.runs != Runs::Broken && count == kWidth) {
      Finish::apply(WholeLanes<Space, kWidth>(arguments_.finish, start_of(step)), arguments_.fault,
                    values, indices);
    } else {
      Finish::apply(StridedLanes<Space, kWidth>(arguments_.finish, positions_at(step), count),
                    arguments_.fault, values, indices);
    }
  }

  // Replaces each member's value by all that comes before it, and carries the team's total on.
  // Every thread of the block must call it.
  EXT_INLINE void take_turns(Partial (&values)[kOutputs]) {
    __shared__ alignas(Partial) char storage[kOutputs][kThreads * sizeof(Partial)];
    // A group is the members that share a warp.
    const int group_size = max(1, min(team_, 32 / spacing_));
    const int place = member_ & (group_size - 1);
    const auto from_earlier = [&](const Partial& value, int distance) {
      return value.moved([&](auto field) {
        return decltype(field)(__shfl_up_sync(~0U, +field, distance * spacing_));
      });
    };
#pragma unroll
    for (int output = 0; output < kOutputs; ++output) {
      Partial total = values[output];
#pragma unroll 1
      for (int distance = 1; distance < group_size; distance *= 2) {
        const Partial earlier = from_earlier(total, distance);
        total = place >= distance ? joined(earlier, total) : total;
      }
      reinterpret_cast<Partial*>(storage[output])[threadIdx.x] = total;
      values[output] = from_earlier(total, group_size > 1 ? 1 : 0);
    }
    __syncthreads();
#pragma unroll 1
    for (int first = 0; first < team_; first += group_size) {
      const int last_thread = threadIdx.x + (first + group_size - 1 - member_) * spacing_;
#pragma unroll
      for (int output = 0; output < kOutputs; ++output) {
        if (first == member_ - place) {
          values[output] = place > 0 ? joined(carried_[output], values[output]) : carried_[output];
        }
        carried_[output].extend(reinterpret_cast<Partial*>(storage[output])[last_thread]);
      }
    }
    __syncthreads();
  }

  static EXT_INLINE Partial joined(Partial earlier, const Partial& later) {
    earlier.extend(later);
    return earlier;
  }

  Partial carried_[kOutputs];
};

template <class Reducer, class T, bool kIndexed, bool kRows, class Body, class Finish>
EXT_INLINE void scan(const ScanArguments<Body, Finish>& arguments) {
  using Total = Partial<Reducer, typename Running<Reducer, T>::Type, kIndexed>;
  Scan<Body, Finish, T, Total, kRows>(arguments.team).run(arguments.is_rehearsal);
}

}  // namespace ext::cuda
