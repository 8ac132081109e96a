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

// What a copy of matrices changes. Where it clears, it writes the identity's elements.
struct MatrixMove {
  long long conjugates = 0;
  long long clears_upper = 0;
  long long clears_lower = 0;
  long long cleared_from = 1LL << 62;  // a column
  long long mirrors_lower = 0;         // makes it Hermitian
  const int* order = nullptr;          // dense; for each row, the one that it comes from
  long long undoes_order = 0;
};

// The failures that LAPACK reports, and NVIDIA's libraries may not.
enum class Inspection : unsigned long long { ZeroOnDiagonal, NanOnDiagonal, AnyNan };
constexpr int kBadMatrixInfo = -4;

}  // namespace ext::cuda
