// Finds the keys of a few ranks in a long row by counting digits, with no copy of the row.
#pragma once

#include <algorithm>
#include <bit>
#include <mutex>
#include <vector>

#include "targets/host/tiles/parallel.h"

namespace ext::host {

// The keys from `lowest` to `highest`, of which there are `count`, after `below` smaller ones.
template <class Key>
struct Band {
  Key lowest = 0;
  Key highest = ~Key{0};
  int64_t below = 0;
  int64_t count = 0;

  bool holds(int64_t rank) const { return below <= rank && rank < below + count; }
};

// One that holds the rank, and has at most `most` keys unless they are all equal.
template <class Key>
Band<Key> band_around(const Key* keys, int64_t length, int key_bits, int64_t rank, int64_t most) {
  constexpr int kDigitBits = 12;
  Band<Key> band{.highest = ~Key{0} >> (8 * sizeof(Key) - key_bits), .count = length};
  while (band.count > most && band.lowest != band.highest) {
    const Key lowest = band.lowest;
    const Key width = band.highest - lowest;
    const int shift = std::max<int>(0, std::bit_width(width) - kDigitBits);
    std::vector<int64_t> counts(1 << kDigitBits);
    Key differing = 0;
    std::mutex mutex;
    parallel_for(length, 2, [&](int64_t begin, int64_t end) {
      std::vector<int64_t> own(counts.size());
      Key seen = 0;
      for (int64_t i = begin; i < end; ++i) {
        seen |= keys[i] ^ keys[0];
        if (const Key excess = keys[i] - lowest; excess <= width) {
          ++own[excess >> shift];
        }
      }
      const std::scoped_lock lock(mutex);
      std::ranges::transform(counts, own, counts.begin(), std::plus());
      differing |= seen;
    });
    Key digit = 0;
    for (; band.below + counts[digit] <= rank; ++digit) {
      band.below += counts[digit];
    }
    band.count = counts[digit];
    // Bits that all keys share need no pass, as in small integers.
    const int open = std::min<int>(shift, std::bit_width(differing));
    const Key rest = (Key{1} << open) - 1;
    band.lowest += digit << shift | (keys[0] & ((Key{1} << shift) - 1) & ~rest);
    band.highest = band.lowest + rest;
  }
  return band;
}

}  // namespace ext::host
