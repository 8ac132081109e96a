// Finds the keys of a few ranks without sorting the others. A `tally` for each digit, from the
// highest down, settles the key of the last wanted rank. `count_ties`, `sum_ties` and `collect`
// then pick those up to it, and among equals the first.
#pragma once

#include "targets/cuda/device/sort.cuh"

namespace ext::cuda {

// What is known of the last wanted key. It starts as zeros.
struct Threshold {
  Word digits;
  Word below;  // how many keys have lower ones
};

template <class Key>
struct SelectArguments : SortArguments<Key> {
  Int64 known;            // digits, with the one that the last tally settles
  UInt32* tallies;        // [passes, rows, digits], zero at first
  Threshold* thresholds;  // [passes + 1, rows]

  // For each tile, of the lower keys and of the equal ones.
  EXT_INLINE UInt32* ties_of(Int64 row, int is_equal) const {
    return this->counts + (2 * row + is_equal) * (this->tiles + 1);
  }
};

// Every block finds it for itself, which spares a launch.
template <class Key>
EXT_INLINE Threshold settle_digit(const SelectArguments<Key>& arguments, const SortTile& tile) {
  if (arguments.known == 0) {
    return {};
  }
  __shared__ Threshold found;
  const Int64 earlier = (arguments.known - 1) * arguments.rows + tile.row;
  const auto [digits, below] = arguments.thresholds[earlier];
  const UInt32 own = arguments.tallies[earlier * kDigits + threadIdx.x];
  UInt32 total = 0;
  const Word lower = below + sum_before(own, total);
  if (Word(arguments.first + arguments.count - 1) - lower < own) {
    found = {digits << kDigitBits | threadIdx.x, lower};
    if (tile.index == 0) {
      arguments.thresholds[earlier + arguments.rows] = found;
    }
  }
  __syncthreads();
  return found;
}

template <class Key>
EXT_INLINE void tally(const SelectArguments<Key>& arguments) {
  __shared__ UInt32 counts[kDigits];
  const SortTile tile(arguments);
  const Word digits = settle_digit(arguments, tile).digits;
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < tile.size; i += kThreads) {
    if (const Key key = arguments.key_at(tile.row, tile.begin + i);
        Word(key) >> int(arguments.shift) >> kDigitBits == digits) {
      atomicAdd(counts + arguments.digit_of(key), 1U);
    }
  }
  __syncthreads();
  if (counts[threadIdx.x] > 0) {
    atomicAdd(
        arguments.tallies + (arguments.known * arguments.rows + tile.row) * kDigits + threadIdx.x,
        counts[threadIdx.x]);
  }
}

// One sum counts both: the lower keys in its low half, and the equal ones in its high half.
EXT_INLINE UInt32 tie_of(Word key, Word threshold) {
  return key < threshold ? 1 : key == threshold ? 1 << 16 : 0;
}

template <class Key>
EXT_INLINE void count_ties(const SelectArguments<Key>& arguments) {
  const SortTile tile(arguments);
  const Word threshold = settle_digit(arguments, tile).digits;
  UInt32 own = 0;
  for (int i = threadIdx.x; i < tile.size; i += kThreads) {
    own += tie_of(arguments.key_at(tile.row, tile.begin + i), threshold);
  }
  UInt32 total = 0;
  sum_before(own, total);
  if (threadIdx.x < 2) {
    arguments.ties_of(tile.row, threadIdx.x)[tile.index] = UInt16(total >> 16 * threadIdx.x);
  }
}

template <class Key>
EXT_INLINE void sum_ties(const SelectArguments<Key>& arguments) {
  replace_by_sums(arguments.ties_of(blockIdx.x, blockIdx.y), arguments.tiles);
}

// A single rank is reported. Several are moved, with the lower keys still in the row's order.
template <class Key>
EXT_INLINE void collect(const SelectArguments<Key>& arguments) {
  const SortTile tile(arguments);
  const auto [threshold, below] = arguments.thresholds[arguments.known * arguments.rows + tile.row];
  const UInt32* const lower = arguments.ties_of(tile.row, 0) + tile.index;
  const UInt32* const equal = arguments.ties_of(tile.row, 1) + tile.index;
  const auto are_wanted = [&](Int64 from, Int64 to) {
    return max(from, arguments.first) < min(to, arguments.first + arguments.count);
  };
  if (!are_wanted(lower[0], lower[1]) && !are_wanted(below + equal[0], below + equal[1])) {
    return;
  }
  UInt32 carried = 0;
#pragma unroll 1
  for (int i = threadIdx.x; i - int(threadIdx.x) < tile.size; i += kThreads) {
    const Key key = i < tile.size ? arguments.key_at(tile.row, tile.begin + i) : 0;
    const UInt32 own = i < tile.size ? tie_of(key, threshold) : 0;
    UInt32 total = 0;
    const UInt32 before = carried + sum_before(own, total);
    carried += total;
    const Int64 rank = own == 1 ? lower[0] + UInt16(before) : below + equal[0] + (before >> 16);
    if (own != 0 && are_wanted(rank, rank + 1)) {
      arguments.report(tile.row, rank, key, tile.begin + i);
    }
  }
}

}  // namespace ext::cuda
