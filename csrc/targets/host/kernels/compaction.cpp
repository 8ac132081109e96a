// Eight bytes of the mask pick a row of a table, so that no branch depends on a single element.
#include "targets/host/kernels/compaction.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <vector>

#include "targets/host/tiles/parallel.h"

namespace ext::host {
namespace {

constexpr int kGroup = sizeof(uint64_t);
constexpr int64_t kStretch = 8 * kGroup;

// For each pattern of bits, the places of the set ones and their number.
struct Patterns {
  alignas(64) int64_t places[1 << kGroup][kGroup] = {};
  uint8_t counts[1 << kGroup] = {};

  constexpr Patterns() {
    for (int pattern = 0; pattern < 1 << kGroup; ++pattern) {
      for (int bit = 0; bit < kGroup; ++bit) {
        if ((pattern >> bit & 1) != 0) {
          places[pattern][counts[pattern]++] = bit;
        }
      }
    }
  }
};
constexpr Patterns kPatterns;

// A bit for each byte that is not zero.
uint64_t pattern_of(uint64_t bytes) {
  constexpr uint64_t kLowBits = 0x7f7f7f7f7f7f7f7f;
  const uint64_t high_bits = (((bytes & kLowBits) + kLowBits) | bytes) & ~kLowBits;
  return high_bits * 0x0002040810204081 >> 56;
}

int64_t count_set(const uint8_t* mask, int64_t begin, int64_t end) {
  constexpr int64_t kFitsAByte = 128;
  int64_t count = 0;
  for (; begin + kFitsAByte <= end; begin += kFitsAByte) {
    uint8_t set = 0;
    for (int64_t i = 0; i < kFitsAByte; ++i) {
      set += mask[begin + i] != 0;
    }
    count += set;
  }
  return count + (end - begin) - std::count(mask + begin, mask + end, 0);
}

void list_set(const uint8_t* mask, int64_t next, int64_t end, int64_t* to, int64_t* last) {
  for (; end - next >= kStretch && last - to >= kStretch; next += kStretch) {
    std::array<uint64_t, kStretch / kGroup> groups;
    std::memcpy(groups.data(), mask + next, kStretch);
    if (std::reduce(groups.begin(), groups.end(), uint64_t{0}, std::bit_or()) == 0) {
      continue;
    }
    for (int64_t first = next; const uint64_t group : groups) {
      const uint64_t pattern = pattern_of(group);
      for (int i = 0; i < kGroup; ++i) {
        to[i] = first + kPatterns.places[pattern][i];
      }
      to += kPatterns.counts[pattern];
      first += kGroup;
    }
  }
  // With little room left, a long tail has few set elements.
  while (next < end && to < last) {
    uint64_t group = 0;
    if (end - next >= kGroup && (std::memcpy(&group, mask + next, kGroup), group == 0)) {
      next += kGroup;
      continue;
    }
    *to = next;
    to += mask[next++] != 0;
  }
  std::fill(to, last, 0);
}

}  // namespace

void find_set(std::span<const uint8_t> mask, std::span<int64_t> positions) {
  const int64_t length = std::ssize(mask);
  const int64_t parts = std::clamp<int64_t>(length / kCostWorthAThread, 1, thread_count());
  std::vector<int64_t> starts(parts + 1);
  for_each_part(parts, length, [&](int64_t part, int64_t begin, int64_t end) {
    if (part + 1 < parts) {  // the last one ends where the positions do
      starts[part + 1] = count_set(mask.data(), begin, end);
    }
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin(), [&](int64_t sum, int64_t count) {
    return std::min(sum + count, std::ssize(positions));
  });
  starts.back() = std::ssize(positions);
  for_each_part(parts, length, [&](int64_t part, int64_t begin, int64_t end) {
    list_set(mask.data(), begin, end, positions.data() + starts[part],
             positions.data() + starts[part + 1]);
  });
}

}  // namespace ext::host
