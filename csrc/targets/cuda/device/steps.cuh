// What the kernels and the code that launches them must agree on.
#pragma once

namespace ext::cuda {

constexpr int kThreads = 256;

// How a program's loads and stores lie along a run.
enum class Runs : unsigned long long {
  Broken,  // anyhow
  Whole,   // each is contiguous and aligned, or repeats one element
  Dense    // none repeats, and there is only one dimension
};

// The positions that a block turns at once, where a map reads a transposed array.
constexpr int kTurnedTileShift = 10;

// Where an array of a row sequence lies while a block has some of its rows.
struct RowHome {
  static constexpr int kMost = 32;

  char* memory = nullptr;
  long long row_bytes = 0;
  long long common_bytes = 0;  // of an array that all rows read alike
  long long kept_at = -1;      // in shared memory; else it is a local, in the block's own part
  int is_fetched = 0;
  int is_written_back = 0;
};

// The keys that one block sorts or moves, and the bits of one radix pass.
constexpr int kSortTile = 2048;
constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;

// How the elements that a sort reads become its keys. By default they are those already.
struct KeyForm {
  long long bytes = 0;
  unsigned long long sign = 0;      // of floating point
  unsigned long long infinity = 0;  // likewise
  unsigned long long flipped = 0;   // the bits that are inverted at last
};

// The dimensions of a batch that attention's arguments have room for.
constexpr int kMaskRank = 8;

// What a thread of a scatter does.
enum class ScatterStep : unsigned long long {
  Lanes,    // applies one lane's entries in order
  Warps,    // shares a lane with its warp, which finds the entries that meet among 32
  Atomic,   // adds one integer
  Claim,    // raises an element's claim to the rank of its entry
  Winners,  // writes its entry if the claim is its own
  Keys,     // writes the key of one entry: its displacement
  Segments  // applies a piece of the sorted entries that have one key
};

// The entries of one element that are sure to be combined one after the other.
constexpr int kPiece = 128;

struct ScatterTables {
  void* keys;
  unsigned* ranks;  // of the entries by key; or the claims, by element
  void* origin;     // the element that has the first claim
  long long spacing;
  long long items;  // in a lane
  const void* parts;
  void* next_parts;
  long long is_shared;
  long long all_inner;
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
