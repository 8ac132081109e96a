// What the kernels and the code that launches them must agree on.
#pragma once

namespace ext::cuda {

constexpr int kThreads = 256;

// The keys that one block sorts or moves, and the bits of one radix pass.
constexpr int kSortTile = 2048;
constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;

// The dimensions of a batch that attention's arguments have room for.
constexpr int kMaskRank = 8;

enum class ScatterStep : unsigned long long {
  Lanes,    // a thread applies one lane's entries in order
  Atomic,   // a thread adds one integer
  Keys,     // a thread writes the key of one entry: where it goes
  Segments  // a thread applies the entries of one key in order
};

}  // namespace ext::cuda
