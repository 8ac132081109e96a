// One instruction set's loops for bags.
#include "targets/host/simd/bag_kernels.h"

#include "targets/host/simd/vector.h"

namespace ext::host::EXT_ISA {
namespace {

using enum Bags::Result;

struct Entries {
  int64_t begin;
  int64_t end;
  int64_t step;
};

template <class T>
EXT_INLINE Entries entries_of(const BagBlock<T>& block, int64_t bag) {
  const int64_t all = block.shape.entries;
  if (block.begins == nullptr) {
    return {bag, all, block.shape.batch * block.shape.bags};
  }
  return {block.begins[bag] > 0 ? block.begins[bag] : 0,
          block.ends[bag] < all ? block.ends[bag] : all, 1};
}

// Calls take(row, weight, entry) for each entry that picks a row.
template <class T, class Take>
EXT_INLINE void for_each_pick(const BagBlock<T>& block, Entries entries, Take take) {
  const int64_t* const picks = block.picks;
  const T* const weights = block.weights;
  const uint64_t rows = block.shape.rows;
  for (int64_t entry = entries.begin; entry < entries.end; entry += entries.step) {
    if (const uint64_t row = picks != nullptr ? picks[entry] : entry; row < rows) [[likely]] {
      take(row, weights != nullptr ? weights[entry] : T(1), entry);
    }
  }
}

template <Bags::Result kResult, class T>
constexpr T kStart = kResult == Sum    ? T(0)
                     : kResult == Prod ? T(1)
                     : kResult == Min  ? T(__builtin_inf())
                                       : T(-__builtin_inf());

template <Bags::Result kResult, class V>
EXT_INLINE V combined(V outcome, V x, V weight, bool is_first) {
  if constexpr (kResult == Sum) {
    return multiply_add(x, weight, outcome);
  } else if constexpr (kResult == Prod) {
    return outcome * x;
  } else if constexpr (kResult == FirstMax) {
    return is_first ? x : x > outcome ? x : outcome;
  } else {
    const V better = (kResult == Min ? x < outcome : x > outcome) ? x : outcome;
    return math::is_nan(x) ? x : better;
  }
}

// Rows lie anywhere, so the first pass over a bag asks for those of later entries.
template <Bags::Result kResult, int kRegisters, class T, class Stored>
EXT_INLINE void combine_columns(const BagBlock<T>& block, Entries entries, const Stored* columns,
                                int lanes, int64_t bytes_to_prefetch, T* to) {
  constexpr int64_t kAhead = 12;
  const int64_t inner = block.shape.inner;
  const int64_t prefetch_until = bytes_to_prefetch > 0 ? block.shape.entries - kAhead : 0;
  Vector<T> outcomes[kRegisters];
  unrolled<kRegisters>([&](auto i)
                           EXT_INLINE_LAMBDA { outcomes[i] = broadcast(kStart<kResult, T>); });
  bool is_first = true;
  for_each_pick(block, entries, [&](uint64_t row, T weight, int64_t entry) EXT_INLINE_LAMBDA {
    if (entry < prefetch_until) {
      const uintptr_t later =
          reinterpret_cast<uintptr_t>(columns) +
          static_cast<uint64_t>(block.picks[entry + kAhead]) * inner * sizeof(Stored);
      for (int64_t line = 0; line < bytes_to_prefetch; line += 64) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the pick may lie outside the table
        __builtin_prefetch(reinterpret_cast<const void*>(later + line));
      }
    }
    const Stored* const from = columns + row * inner;
    const Vector<T> weights = broadcast(weight);
    unrolled<kRegisters>([&](auto i) EXT_INLINE_LAMBDA {
      outcomes[i] = combined<kResult>(outcomes[i], load_first<T>(from + i * kLanes<T>, lanes),
                                      weights, is_first);
    });
    is_first = false;
  });
  unrolled<kRegisters>([&](auto i) EXT_INLINE_LAMBDA { store(to + i * kLanes<T>, outcomes[i]); });
}

template <Bags::Result kResult, class T, class Stored>
void combine_rows(const BagBlock<T>& block, const Stored* plane, T* to) {
  constexpr int64_t kStaysInTheCache = 512 << 10;
  constexpr int64_t kFollowedByTheProcessor = 512;
  const int64_t inner = block.shape.inner;
  const int64_t row_bytes = inner * sizeof(Stored);
  const bool prefetches = block.picks != nullptr && block.shape.rows * row_bytes > kStaysInTheCache;
  const int64_t ahead = !prefetches                           ? 0
                        : row_bytes < kFollowedByTheProcessor ? row_bytes
                                                              : kFollowedByTheProcessor;
  for (int bag = 0; bag < block.count; ++bag, to += inner) {
    const Entries entries = entries_of(block, block.first + bag);
    int64_t at = 0;
    const auto take = [&]<int kRegisters>(int lanes) EXT_INLINE_LAMBDA {
      for (; at + (kRegisters - 1) * kLanes<T> + lanes <= inner; at += kRegisters * kLanes<T>) {
        combine_columns<kResult, kRegisters>(block, entries, plane + at, lanes, at == 0 ? ahead : 0,
                                             to + at);
      }
    };
    if constexpr (kResult == Sum) {
      take.template operator()<8>(kLanes<T>);
    }
    take.template operator()<4>(kLanes<T>);
    take.template operator()<1>(kLanes<T>);
    if (at < inner) {
      take.template operator()<1>(inner - at);
    }
  }
}

// For rows of one element.
template <int kPlanes, class T>
void add_elements(const BagBlock<T>& given, const T* planes, Rows<T> to) {
  const BagBlock<T> block = given;
  const int64_t stride = block.table.stride;
  for (int bag = 0; bag < block.count; ++bag) {
    T sums[kPlanes] = {};
    for_each_pick(block, entries_of(block, block.first + bag),
                  [&](uint64_t row, T weight, int64_t) EXT_INLINE_LAMBDA {
                    unrolled<kPlanes>([&](auto i) EXT_INLINE_LAMBDA {
                      sums[i] += planes[i * stride + row] * weight;
                    });
                  });
    unrolled<kPlanes>([&](auto i) EXT_INLINE_LAMBDA { to.data[i * to.stride + bag] = sums[i]; });
  }
}

template <class T, class Stored>
void combine(const BagBlock<T>& block, Rows<T> to) {
  const auto* planes = reinterpret_cast<const Stored*>(block.table.data);
  if constexpr (math::kSame<T, Stored>) {
    if (block.shape.result == Sum && block.shape.inner == 1) {
      with_count<BagBlock<T>::kMostPlanes>(
          block.planes, [&](auto count) { add_elements<count>(block, planes, to); });
      return;
    }
  }
  constexpr void (*kLoops[])(const BagBlock<T>&, const Stored*, T*) = {
      combine_rows<Sum>, combine_rows<Prod>, combine_rows<Min>, combine_rows<Max>,
      combine_rows<FirstMax>};
  for (int plane = 0; plane < block.planes; ++plane) {
    kLoops[static_cast<int>(block.shape.result)](block, planes + plane * block.table.stride,
                                                 to.data + plane * to.stride);
  }
}

void combine_in_float(const BagBlock<float>& block, Rows<float> to) {
  if (block.table.dtype == DType::Float32) {
    combine<float, float>(block, to);
  } else if (block.table.dtype == DType::Float16) {
    combine<float, math::Float16>(block, to);
  } else {
    combine<float, math::BFloat16>(block, to);
  }
}

}  // namespace

const BagKernels kBagKernels{combine_in_float, combine<double, double>};

}  // namespace ext::host::EXT_ISA
