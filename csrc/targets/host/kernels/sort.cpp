// Short rows are sorted by comparing. Long ones are dealt out by their highest digit that differs,
// into buckets that then fit a cache, and those are sorted from their lowest digit up. Buckets that
// hold no wanted rank are never filled, so a sort of a few ranks is quick. In a long row, those are
// picked out first, which needs little memory.
#include <algorithm>
#include <atomic>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "targets/host/kernels/compaction.h"
#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/kernels/selection.h"
#include "targets/host/tiles/parallel.h"

namespace ext::host {
namespace {

constexpr int64_t kTinyRow = 16;
constexpr int64_t kShortRow = 64;
constexpr int64_t kFitsACache = 1 << 15;
constexpr int64_t kFewInABucket = 8;
constexpr int64_t kWorthSortingByDigits = 4096;
constexpr int kHighDigitBits = 11;
constexpr int kLowDigitBits = 8;
constexpr int kSpareBits = 5;
constexpr int kCostPerKey = 16;

// For the entries that are sorted of each row. Two bands may hold keys that are not wanted.
int64_t room_for(int64_t length, int64_t wanted) {
  const int64_t picked = wanted + 2 * kFitsACache;
  return picked < length / 2 ? picked : length;
}

template <class Key, class Position>
class Sorter {
 public:
  struct Entry {
    Key key;
    Position position;
  };

  // The ranks from `first` up to `last`, and where they go. They may lie partly outside a bucket.
  struct Wanted {
    int64_t first;
    int64_t last;
    int64_t* positions;

    Wanted after(int64_t skipped) const { return {first - skipped, last - skipped, positions}; }
    bool meets(int64_t begin, int64_t end) const {
      return begin < std::min(end, last) && first < end;
    }
  };

  // `entries` and `spare` are as long as room_for() says.
  static void sort_row(const Key* keys, int key_bits, int64_t length, Wanted wanted, Entry* entries,
                       Entry* spare) {
    if (length <= kTinyRow) {
      rank_by_counting(keys, length, wanted);
      return;
    }
    const auto entry_at = [keys](int64_t i) { return Entry{keys[i], static_cast<Position>(i)}; };
    if (wanted.last <= std::min(length / 64, kFitsACache) &&
        keep_lowest(keys, length, wanted, entries)) {
      return;
    }
    if (room_for(length, wanted.last - wanted.first) < length) {
      pick_and_sort(keys, key_bits, length, wanted, entries, spare);
      return;
    }
    if (is_worth_dealing(length, wanted)) {
      deal(entry_at, length, kFewInABucket, wanted, entries, spare);
      return;
    }
    for (int64_t i = 0; i < length; ++i) {
      entries[i] = entry_at(i);
    }
    sort_bucket(entries, length, wanted, spare);
  }

 private:
  static bool wants_few(int64_t length, Wanted wanted) {
    return std::min(wanted.last, length) - std::max<int64_t>(wanted.first, 0) < length / 4;
  }

  static bool is_worth_dealing(int64_t length, Wanted wanted) {
    return length > kFitsACache || (length >= 512 && wants_few(length, wanted));
  }

  // Of many equal keys at either end, only the wanted ones are picked.
  static void pick_and_sort(const Key* keys, int key_bits, int64_t length, Wanted wanted,
                            Entry* entries, Entry* spare) {
    const Band<Key> low = band_around(keys, length, key_bits, wanted.first, kFitsACache);
    const Band<Key> high = low.holds(wanted.last - 1)
                               ? low
                               : band_around(keys, length, key_bits, wanted.last - 1, kFitsACache);
    const int64_t skipped = low.count > kFitsACache ? wanted.first - low.below : 0;
    const int64_t taken = high.count > kFitsACache ? wanted.last - high.below : length;
    const Key width = high.highest - low.lowest;
    int64_t count = 0;
    for (int64_t i = 0, lowest_seen = 0, highest_seen = 0; i < length; ++i) {
      if (const Key excess = keys[i] - low.lowest; excess <= width) [[unlikely]] {
        const bool is_early = excess == 0 && lowest_seen++ < skipped;
        const bool is_late = excess == width && highest_seen++ >= taken;
        if (!is_early && !is_late) {
          entries[count++] = {keys[i], static_cast<Position>(i)};
        }
      }
    }
    sort_bucket(entries, count, wanted.after(low.below + skipped), spare);
  }

  // No branch depends on the keys.
  static void rank_by_counting(const Key* keys, int64_t length, Wanted wanted) {
    int64_t by_rank[kTinyRow];
    for (int64_t i = 0; i < length; ++i) {
      int rank = 0;
      for (int64_t other = 0; other < length; ++other) {
        rank += (keys[other] < keys[i]) | ((keys[other] == keys[i]) & (other < i));
      }
      by_rank[rank] = i;
    }
    for (int64_t rank = wanted.first; rank < wanted.last; ++rank) {
      wanted.positions[rank - wanted.first] = by_rank[rank];
    }
  }

  // In most rows few keys are below all those kept so far. Gives up on one where many are.
  static bool keep_lowest(const Key* keys, int64_t length, Wanted wanted, Entry* heap) {
    const auto is_before = [](Entry a, Entry b) {
      return std::pair(a.key, a.position) < std::pair(b.key, b.position);
    };
    const int64_t count = wanted.last;
    for (int64_t i = 0; i < count; ++i) {
      heap[i] = {keys[i], static_cast<Position>(i)};
    }
    std::make_heap(heap, heap + count, is_before);
    int64_t patience = length / 8;
    for (const Key* next = keys + count;; ++next) {
      next = std::find_if(next, keys + length,
                          [highest = heap->key](Key key) { return key < highest; });
      if (next == keys + length) {
        break;
      }
      if (--patience == 0) {
        return false;
      }
      std::pop_heap(heap, heap + count, is_before);
      heap[count - 1] = {*next, static_cast<Position>(next - keys)};
      std::push_heap(heap, heap + count, is_before);
    }
    std::sort_heap(heap, heap + count, is_before);
    report([heap](int64_t i) { return heap[i]; }, count, wanted);
    return true;
  }

  static void sort_bucket(Entry* entries, int64_t length, Wanted wanted, Entry* spare) {
    if (is_worth_dealing(length, wanted)) {
      // The first deal has taken the digit that is uneven in floats, so these buckets come out
      // alike.
      deal([entries](int64_t i) { return entries[i]; }, length,
           wants_few(length, wanted) ? kFewInABucket : kWorthSortingByDigits, wanted, spare,
           entries);
      return;
    }
    if (length <= kShortRow) {
      sort_by_insertion(entries, length);
    } else {
      entries = sort_by_digits(entries, length, spare);
    }
    report([entries](int64_t i) { return entries[i]; }, length, wanted);
  }

  static void report(auto entry_at, int64_t length, Wanted wanted) {
    for (int64_t rank = std::max<int64_t>(wanted.first, 0); rank < std::min(wanted.last, length);
         ++rank) {
      wanted.positions[rank - wanted.first] = entry_at(rank).position;
    }
  }

  static void sort_by_insertion(Entry* entries, int64_t length) {
    for (int64_t next = 1; next < length; ++next) {
      const Entry entry = entries[next];
      int64_t place = next;
      for (; place > 0 && entry.key < entries[place - 1].key; --place) {
        entries[place] = entries[place - 1];
      }
      entries[place] = entry;
    }
  }

  static Key differing_bits(auto entry_at, int64_t begin, int64_t end) {
    const Key first = entry_at(0).key;
    Key differing = 0;
    for (int64_t i = begin; i < end; ++i) {
      differing |= entry_at(i).key ^ first;
    }
    return differing;
  }

  // Returns the array that holds the result.
  static Entry* sort_by_digits(Entry* entries, int64_t length, Entry* spare) {
    constexpr Key kMask = (1 << kLowDigitBits) - 1;
    const Key differing = differing_bits([entries](int64_t i) { return entries[i]; }, 0, length);
    // The highest digits mostly settle the order of wide keys, and the ties are sorted afterwards.
    const int telling = round_up(std::bit_width<uint64_t>(length) + kSpareBits, kLowDigitBits);
    const int ignored = std::max<int>(0, std::bit_width(differing) - telling);
    const Key untold = differing & ((Key{1} << ignored) - 1);
    const bool leaves_ties = std::popcount(untold) > 2 * kLowDigitBits;
    Key left = leaves_ties ? differing ^ untold : differing;
    while (left != 0) {
      const int shift = std::countr_zero(left);
      left &= ~(kMask << shift);
      uint32_t starts[kMask + 1] = {};
      for (int64_t i = 0; i < length; ++i) {
        ++starts[(entries[i].key >> shift) & kMask];
      }
      std::exclusive_scan(std::begin(starts), std::end(starts), starts, 0U);
      for (int64_t i = 0; i < length; ++i) {
        spare[starts[(entries[i].key >> shift) & kMask]++] = entries[i];
      }
      std::swap(entries, spare);
    }
    if (leaves_ties) {
      sort_ties(entries, length, ignored, spare);
    }
    return entries;
  }

  // Of keys that are equal but for their `ignored` lowest bits.
  static void sort_ties(Entry* entries, int64_t length, int ignored, Entry* spare) {
    for (int64_t begin = 0, end = 1; begin < length; begin = end++) {
      while (end < length && entries[end].key >> ignored == entries[begin].key >> ignored) {
        ++end;
      }
      if (end - begin <= kShortRow) {
        sort_by_insertion(entries + begin, end - begin);
      } else if (const Entry* sorted = sort_by_digits(entries + begin, end - begin, spare);
                 sorted == spare) {
        std::copy_n(sorted, end - begin, entries + begin);
      }
    }
  }

  // `spare` may be what `entry_at` reads.
  static void deal(auto entry_at, int64_t length, int64_t bucket_size, Wanted wanted,
                   Entry* buckets, Entry* spare) {
    const int64_t parts = length > kFitsACache ? thread_count() : 1;
    std::atomic<Key> differing = 0;
    for_each_part(parts, length, [&](int64_t, int64_t begin, int64_t end) {
      differing |= differing_bits(entry_at, begin, end);
    });
    if (differing == 0) {
      report(entry_at, length, wanted);
      return;
    }

    const int digit_bits =
        std::min<int>(kHighDigitBits, std::bit_width<uint64_t>(length / bucket_size));
    const int64_t digits = int64_t{1} << digit_bits;
    const int shift = std::max<int>(0, std::bit_width(differing.load()) - digit_bits);
    const auto digit_of = [shift, digits](Entry entry) -> int64_t {
      return (entry.key >> shift) & (digits - 1);
    };
    std::vector<int64_t> places(parts * digits);
    for_each_part(parts, length, [&](int64_t part, int64_t begin, int64_t end) {
      int64_t* counts = &places[part * digits];
      for (int64_t i = begin; i < end; ++i) {
        ++counts[digit_of(entry_at(i))];
      }
    });

    std::vector<int64_t> starts(digits + 1);
    int64_t lowest = digits;
    int64_t highest = 0;
    for (int64_t digit = 0; digit < digits; ++digit) {
      int64_t place = starts[digit];
      for (int64_t part = 0; part < parts; ++part) {
        place += std::exchange(places[part * digits + digit], place);
      }
      starts[digit + 1] = place;
      if (wanted.meets(starts[digit], place)) {
        lowest = std::min(lowest, digit);
        highest = digit;
      }
    }
    for_each_part(parts, length, [&](int64_t part, int64_t begin, int64_t end) {
      int64_t* next = &places[part * digits];
      const uint64_t others = highest - lowest;
      for (int64_t i = begin, first = lowest; i < end; ++i) {
        const Entry entry = entry_at(i);
        if (const int64_t digit = digit_of(entry); static_cast<uint64_t>(digit - first) <= others) {
          buckets[next[digit]++] = entry;
        }
      }
    });

    // A bucket goes to the thread in whose share of the entries it starts.
    const int64_t first = starts[lowest];
    const auto sort_from = [&](int64_t begin, int64_t end) {
      auto start = std::lower_bound(starts.begin(), starts.end(), first + begin);
      for (; *start < first + end; ++start) {
        if (const int64_t size = start[1] - *start; size > 0) {
          sort_bucket(buckets + *start, size, wanted.after(*start), spare + *start);
        }
      }
    };
    if (lowest == highest) {
      sort_from(0, 1);
    } else {
      parallel_for(starts[highest + 1] - first, kCostPerKey, sort_from);
    }
  }
};

// Threads take whole rows where there are enough, and else share each row.
int64_t rows_at_once(const Sort& sort) {
  return sort.length > kFitsACache && sort.rows < 2 * thread_count()
             ? 1
             : std::min<int64_t>(sort.rows, thread_count());
}

template <class Visit>
auto with_sorter(const BoundKernel& bound, const Sort& sort, Visit visit) {
  if (bound.kernel->arrays[Sort::kKeys].access.dtype == DType::UInt64) {
    return visit(Sorter<uint64_t, uint64_t>());
  }
  return sort.length > UINT32_MAX ? visit(Sorter<uint32_t, uint64_t>())
                                  : visit(Sorter<uint32_t, uint32_t>());
}

bool is_of_a_mask(const BoundKernel& bound) {
  return bound.kernel->arrays[Sort::kKeys].access.dtype == DType::Bool;
}

}  // namespace

size_t scratch_bytes_for(const BoundKernel& bound, const Sort& sort) {
  if (is_of_a_mask(bound)) {
    return 0;
  }
  return with_sorter(bound, sort, [&]<class Sorter>(Sorter) {
    return 2 * sizeof(typename Sorter::Entry) * room_for(sort.length, sort.count) *
           rows_at_once(sort);
  });
}

void run(const BoundKernel& bound, const Sort& sort) {
  auto* const positions = reinterpret_cast<int64_t*>(bound.address_of(Sort::kPositions));
  if (is_of_a_mask(bound)) {
    const auto* const mask = reinterpret_cast<const uint8_t*>(bound.address_of(Sort::kKeys));
    find_set({mask, mask + sort.length}, {positions, positions + sort.count});
    return;
  }
  with_sorter(bound, sort, [&]<class Key, class Position>(Sorter<Key, Position> sorter) {
    using Entry = decltype(sorter)::Entry;
    const int64_t parts = rows_at_once(sort);
    const int64_t room = room_for(sort.length, sort.count);
    parallel_for(
        parts, sort.rows * sort.length * kCostPerKey / parts, [&](int64_t begin, int64_t end) {
          Entry* entries = reinterpret_cast<Entry*>(bound.bindings.scratch) + 2 * room * begin;
          for (int64_t row = sort.rows * begin / parts; row < sort.rows * end / parts; ++row) {
            sorter.sort_row(
                reinterpret_cast<const Key*>(bound.address_of(Sort::kKeys)) + row * sort.length,
                static_cast<int>(sort.bits), sort.length,
                {sort.first, sort.first + sort.count, positions + row * sort.count}, entries,
                entries + room);
          }
        });
  });
}

}  // namespace ext::host
