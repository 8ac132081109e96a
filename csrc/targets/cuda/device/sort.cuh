// The sort's kernels. Rows that fit a tile go through a bitonic network in shared memory. Longer
// ones take a radix pass for each digit, from the lowest up: count, sum_counts, move.
#pragma once

#include "targets/cuda/device/space.cuh"

namespace ext::cuda {

constexpr int kWarps = kThreads / 32;
constexpr int kKeysPerThread = kSortTile / kThreads;
static_assert(kDigits == kThreads, "a thread stands for a digit");

template <class Key>
struct SortArguments {
  Int64 rows;
  Int64 length;
  Int64 first;  // the wanted ranks
  Int64 count;
  Int64* results;  // if it is null, the keys and their positions are moved instead
  const Key* keys;
  Int64 shift;              // of the digit; for short rows, log2 of their padded length
  Int64 tiles;              // in a row; for short rows, the keys in a block
  const UInt32* positions;  // where the keys once stood; optional
  Key* moved_keys;
  UInt32* moved_positions;
  UInt32* counts;  // [rows, digits, tiles + 1]; the last is the total
  KeyForm form;

  EXT_INLINE Key key_at(Int64 row, Int64 position) const {
    const Int64 place = row * length + position;
    Key key = form.bytes == 1   ? reinterpret_cast<const UInt8*>(keys)[place]
              : form.bytes == 2 ? reinterpret_cast<const UInt16*>(keys)[place]
                                : keys[place];
    if (const auto sign = Key(form.sign); sign != 0) {
      const Key all = sign | (sign - 1);
      key = (key & ~sign) > Key(form.infinity) ? all : key > sign ? key ^ all : key | sign;
    }
    return key ^ Key(form.flipped);
  }
  EXT_INLINE void report(Int64 row, Int64 rank, Key key, UInt32 position) const {
    const Int64 place = row * count + rank - first;
    if (rank < first || rank >= first + count) {
      return;
    }
    if (results != nullptr) {
      results[place] = position;
    } else {
      moved_keys[place] = key;
      moved_positions[place] = position;
    }
  }
  EXT_INLINE UInt32 origin_of(Int64 row, Int64 position) const {
    return positions != nullptr ? positions[row * length + position] : position;
  }
  EXT_INLINE int digit_of(Key key) const { return (key >> int(shift)) & (kDigits - 1); }
  EXT_INLINE UInt32* counts_of(Int64 row, int digit) const {
    return counts + (row * kDigits + digit) * (tiles + 1);
  }
};

template <class Key>
EXT_INLINE void short_rows(const SortArguments<Key>& arguments) {
  __shared__ Key keys[kSortTile];
  __shared__ UInt16 positions[kSortTile];
  const int shift = arguments.shift;
  const int padded = 1 << shift;
  const int size = arguments.tiles;
  const Int64 first_row = Int64(blockIdx.x) * (size >> shift);
  for (int i = threadIdx.x; i < size; i += kThreads) {
    const Int64 row = first_row + (i >> shift);
    const int position = i & (padded - 1);
    const bool exists = row < arguments.rows && position < arguments.length;
    keys[i] = exists ? arguments.key_at(row, position) : highest<Key>();
    positions[i] = position;
  }
  __syncthreads();
  for (int run = 1; run < padded; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      for (int pair = threadIdx.x; pair < size / 2; pair += kThreads) {
        const int low = 2 * pair - (pair & (gap - 1));
        // Two sorted runs are first compared end to end, so that every exchange goes one way.
        const int high = low ^ (gap == run ? 2 * gap - 1 : gap);
        const Key a = keys[low];
        const Key b = keys[high];
        const UInt16 from = positions[low];
        if (b < a || (b == a && positions[high] < from)) {
          keys[low] = b;
          keys[high] = a;
          positions[low] = positions[high];
          positions[high] = from;
        }
      }
      __syncthreads();
    }
  }
  for (int i = threadIdx.x; i < size; i += kThreads) {
    const Int64 row = first_row + (i >> shift);
    if (const int rank = i & (padded - 1); row < arguments.rows && rank < arguments.length) {
      arguments.report(row, rank, keys[i], arguments.origin_of(row, positions[i]));
    }
  }
}

// The sum of the values of the threads before this one. Every thread of the block must call it.
EXT_INLINE UInt32 sum_before(UInt32 value, UInt32& total) {
  __shared__ UInt32 by_warp[kWarps];
  UInt32 running = value;
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const UInt32 earlier = __shfl_up_sync(~0U, running, distance);
    running += threadIdx.x % 32 >= distance ? earlier : 0;
  }
  if (threadIdx.x % 32 == 31) {
    by_warp[threadIdx.x / 32] = running;
  }
  __syncthreads();
  total = 0;
#pragma unroll
  for (int warp = 0; warp < kWarps; ++warp) {
    running += warp == threadIdx.x / 32 ? total : 0;
    total += by_warp[warp];
  }
  __syncthreads();
  return running - value;
}

struct SortTile {
  Int64 row;
  Int64 index;
  Int64 begin;  // in the row
  int size;

  explicit EXT_INLINE SortTile(const auto& arguments)
      : row(blockIdx.x / UInt32(arguments.tiles)),
        index(blockIdx.x - row * arguments.tiles),
        begin(index * kSortTile),
        size(min(Int64(kSortTile), arguments.length - begin)) {}
};

template <class Key>
EXT_INLINE void count(const SortArguments<Key>& arguments) {
  __shared__ UInt32 counts[kDigits];
  const SortTile tile(arguments);
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < tile.size; i += kThreads) {
    atomicAdd(counts + arguments.digit_of(arguments.key_at(tile.row, tile.begin + i)), 1U);
  }
  __syncthreads();
  arguments.counts_of(tile.row, threadIdx.x)[tile.index] = counts[threadIdx.x];
}

// Replaces each tile's count of a digit by that of the tiles before it. With few tiles a thread
// takes a digit, and else a block does.
template <class Key>
EXT_INLINE void sum_few_counts(const SortArguments<Key>& arguments) {
  UInt32* counts = arguments.counts_of(blockIdx.x, threadIdx.x);
  UInt32 total = 0;
  for (Int64 tile = 0; tile < arguments.tiles; ++tile) {
    const UInt32 own = counts[tile];
    counts[tile] = total;
    total += own;
  }
  counts[arguments.tiles] = total;
}

EXT_INLINE void replace_by_sums(UInt32* counts, Int64 tiles) {
  UInt32 carried = 0;
  for (Int64 tile = threadIdx.x; tile - threadIdx.x <= tiles; tile += kThreads) {
    UInt32 total = 0;
    const UInt32 before = sum_before(tile < tiles ? counts[tile] : 0, total);
    if (tile <= tiles) {
      counts[tile] = carried + before;
    }
    carried += total;
  }
}

template <class Key>
EXT_INLINE void sum_counts(const SortArguments<Key>& arguments) {
  replace_by_sums(arguments.counts_of(blockIdx.x, blockIdx.y), arguments.tiles);
}

// Sorts the tile by the digit in shared memory first, so that neighbours write neighbours.
template <class Key>
EXT_INLINE void move(const SortArguments<Key>& arguments) {
  __shared__ UInt32 by_warp[kWarps][kDigits];
  __shared__ UInt32 row_offsets[kDigits];
  __shared__ Key sorted_keys[kSortTile];
  __shared__ UInt32 sorted_positions[kSortTile];
  const SortTile tile(arguments);
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const auto place_of = [&](int round) { return (warp * kKeysPerThread + round) * 32 + lane; };
#pragma unroll
  for (int each = 0; each < kWarps; ++each) {
    by_warp[each][threadIdx.x] = 0;
  }
  __syncthreads();

  // Padding has the highest digit and comes last, so it ends up behind every key.
  Key keys[kKeysPerThread];
  UInt32 ranks[kKeysPerThread];
#pragma unroll
  for (int round = 0; round < kKeysPerThread; ++round) {
    keys[round] = place_of(round) < tile.size
                      ? arguments.key_at(tile.row, tile.begin + place_of(round))
                      : highest<Key>();
  }
#pragma unroll
  for (int round = 0; round < kKeysPerThread; ++round) {
    const int digit = arguments.digit_of(keys[round]);
    UInt32 equals = ~0U;
#pragma unroll
    for (int bit = 0; bit < kDigitBits; ++bit) {
      const bool is_set = (digit >> bit) & 1;
      equals &= __ballot_sync(~0U, is_set) ^ (is_set ? 0U : ~0U);
    }
    ranks[round] = by_warp[warp][digit] + __popc(equals & ((1U << lane) - 1));
    __syncwarp();
    if (equals >> lane == 1) {
      by_warp[warp][digit] = ranks[round] + 1;
    }
    __syncwarp();
  }
  __syncthreads();

  UInt32 in_tile = 0;
#pragma unroll
  for (int each = 0; each < kWarps; ++each) {
    in_tile += by_warp[each][threadIdx.x];
  }
  const UInt32* counts = arguments.counts_of(tile.row, threadIdx.x);
  UInt32 total = 0;
  UInt32 next = sum_before(in_tile, total);
  row_offsets[threadIdx.x] = sum_before(counts[arguments.tiles], total) + counts[tile.index] - next;
#pragma unroll
  for (int each = 0; each < kWarps; ++each) {
    const UInt32 own = by_warp[each][threadIdx.x];
    by_warp[each][threadIdx.x] = next;
    next += own;
  }
  __syncthreads();

#pragma unroll
  for (int round = 0; round < kKeysPerThread; ++round) {
    if (place_of(round) < tile.size) {
      const UInt32 place = by_warp[warp][arguments.digit_of(keys[round])] + ranks[round];
      sorted_keys[place] = keys[round];
      sorted_positions[place] = arguments.origin_of(tile.row, tile.begin + place_of(round));
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < tile.size; i += kThreads) {
    const UInt32 rank = row_offsets[arguments.digit_of(sorted_keys[i])] + i;
    arguments.report(tile.row, rank, sorted_keys[i], sorted_positions[i]);
  }
}

}  // namespace ext::cuda
