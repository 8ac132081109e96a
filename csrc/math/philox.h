// Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
#pragma once

#include "math/scalar.h"

#define EXT_RANDOM_OPS(OP) OP(Philox, 2, Words, Same, 20)

namespace ext::math {

// The first two of the four words for a counter whose last two words are zero.
struct Philox {
  static EXT_INLINE UInt64 apply(UInt64 counter, UInt64 key) {
    return rounds<UInt32>(counter, key, [](UInt32 a, UInt32 b) { return UInt64(a) * b; });
  }

  // A Half holds a word in its low 32 bits, and `multiply` gives the whole product of two words.
  template <class Half, class Whole, class Multiply>
  static EXT_INLINE Whole rounds(Whole counter, Whole key, Multiply multiply) {
    Half words[] = {Half(counter), Half(counter >> 32), Half(), Half()};
    Half keys[] = {Half(key), Half(key >> 32)};
    EXT_UNROLL
    for (int round = 0; round < 10; ++round) {
      const Whole first = multiply(words[0], 0xD2511F53U);
      const Whole second = multiply(words[2], 0xCD9E8D57U);
      words[0] = Half(second >> 32) ^ words[1] ^ keys[0];
      words[1] = Half(second);
      words[2] = Half(first >> 32) ^ words[3] ^ keys[1];
      words[3] = Half(first);
      keys[0] += 0x9E3779B9U;
      keys[1] += 0xBB67AE85U;
    }
    return (Whole(words[1]) << 32) | (Whole(words[0]) & 0xffffffffU);
  }
};

}  // namespace ext::math
