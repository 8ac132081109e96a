// What a kernel does besides running its body.
#pragma once

#include <optional>
#include <variant>

#include "math/reducers.h"
#include "targets/ir/program.h"

namespace ext {

enum class Reducer : uint8_t { EXT_SCAN_REDUCERS(EXT_ENUMERATOR) };

std::string_view name_of(Reducer reducer);

struct Map {};

// An iteration as three dimensions, of which the middle one is combined. The order in which a
// target combines values may depend on these three sizes and on nothing else.
struct Slabs {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

// One of the values that a reduction combines.
struct Fold {
  Reducer reducer;
  bool indexed;   // whether `finish` reads its ReducedIndex
  ValueId value;  // in the kernel's body
};

struct Folding {
  static constexpr int kMaxFolds = 4;

  Slabs slabs;
  c10::SmallVector<Fold, kMaxFolds> folds;
  Program finish;  // runs over the results and stores them
};

struct Reduction : Folding {};

// It has one fold, and a result for each position: that of the length up to there. Among equal
// values, it takes the index of the last.
struct Scan : Folding {};

// Combines a value into the element of an access, displaced by another value; outside the span it
// does nothing. Only positions that differ in the middle dimension alone can meet at one element,
// and they take effect in order.
struct Scatter {
  Slabs slabs;
  std::optional<Reducer> reducer;  // none: the value replaces the element
  ValueId value;
  ValueId displacement;
  uint16_t slot;   // in the body's accesses
  bool is_shared;  // the displacement varies only along the middle dimension
};

// The kinds from here on work on whole arrays, which their enumerations place in Kernel::arrays.
// No size is 0. They have no padding, so that a key can take their bytes.

// Stably sorts each row of a contiguous [rows, length] array of UInt32 or UInt64 keys. Writes where
// the keys of the ranks from `first` on stood, as a contiguous [rows, count] array. It has no body.
// With Limits::sorts_elements, the keys may have any real dtype: the zeros are equal, and NaN is
// the largest. With Limits::compacts_masks, they may be one descending row of Bool, of which the
// set ones are wanted.
struct Sort {
  enum Arrays { kKeys, kPositions };

  int64_t bits;  // the higher ones are zero
  int64_t rows;
  int64_t length;
  int64_t first;
  int64_t count;
  int64_t is_descending = 0;  // only with those limits
};

// Of matrices in floating point or complex; the right one may be Int8 instead. The body iterates
// over [batch, rows, columns], and Op::Reduced gives it the sums: in Float32 for half types.
struct Product {
  enum Arrays { kLeft, kRight, kScales };
  static constexpr int kNibbleRun = 32;

  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t allows_tf32;
  // Unless it is 0, the one right matrix is dense bytes by columns, with two numbers q of 4 bits in
  // each. A run of the depth has its first half in the low bits, and its second in the high ones.
  // An element is (q - 8) * scale + zero, from kScales: dense [groups, columns, 2] of the left
  // dtype.
  int64_t group_size = 0;  // whole runs
};

// Relates three dense arrays in floating point: wide and narrow images, and a weight of [narrow's
// channels, wide's channels in a group, taps...]. It reads two, in that order. The body iterates
// over the third in memory order, and gets the sums as a product's does.
struct Convolution {
  enum Arrays { kFirst, kSecond };
  enum class Result : int32_t { Narrow, Wide, Weight };

  // A narrow position meets the wide one at position * stride + tap * dilation - padding.
  struct Axis {
    int64_t wide = 1;
    int64_t narrow = 1;
    int64_t taps = 1;
    int64_t stride = 1;
    int64_t padding = 0;
    int64_t dilation = 1;
  };
  using Axes = std::array<Axis, 3>;  // outermost first

  Result result;
  int32_t has_channels_last;  // in all three
  int64_t images;
  int64_t groups;
  int64_t wide_channels;  // in a group
  int64_t narrow_channels;
  Axes axes;
  int64_t allows_tf32 = 0;
};

constexpr int64_t volume(const Convolution::Axes& axes, int64_t Convolution::Axis::* size) {
  return axes[0].*size * axes[1].*size * axes[2].*size;
}

// Windows that slide over dense [outer, three axes, inner], as in pooling and resizing. The body
// iterates over the results in memory order, and Op::Reduced gives it each window's outcome, in
// Float32, Float64, Int64 or for a sum Int32. The input has that dtype, or is of halves or UInt8.
//
// A window lies as a convolution's does, and skips the taps outside. An axis can have tables
// instead: contiguous Int64 [2, narrow] with where each window begins and ends, both ascending, and
// optional weights [narrow, taps] in the outcome's dtype. A tap outside then reads the edge.
struct Sliding {
  enum Arrays { kInput, kTables };
  enum class Result : int64_t {
    Sum,     // of the taps times their weights
    Spread,  // its transpose, from narrow to wide
    Max,
    // The row-major place of the first maximum or the last NaN; kNowhere or more without a tap.
    Place
  };
  static constexpr int64_t kNowhere = int64_t{1} << 60;

  static constexpr int bounds_of(int axis) { return kTables + 2 * axis; }
  static constexpr int weights_of(int axis) { return kTables + 2 * axis + 1; }

  Result result;
  int64_t outer;
  int64_t inner;
  Convolution::Axes axes;
};

// Combines the rows that each bag's entries pick, from a dense [batch, outer, rows, inner] table in
// floating point. The body iterates over [batch, outer, bags, inner], and gets the outcomes as a
// product's does. Entries take effect in order, and one that picks no row of the table is skipped.
struct Bags {
  // All but the table are optional, and contiguous.
  enum Arrays {
    kTable,
    kPicks,    // Int64, for each entry; by default its own number
    kWeights,  // of a sum's entries, in the outcome's dtype
    // Int64 [batch, bags]: each bag's first entry, and its end. By default the entries are
    // [entries in a bag, batch, bags].
    kBegins,
    kEnds
  };
  // In a FirstMax, only a larger element replaces an earlier one. So a NaN counts only if it is
  // first.
  enum class Result : int64_t { Sum, Prod, Min, Max, FirstMax };

  Result result;
  int64_t batch;
  int64_t outer;
  int64_t rows;
  int64_t inner;
  int64_t bags;
  int64_t entries;
};

// softmax(scale q k' + mask) v, for each matrix of a batch. A row whose scores are all -inf gives
// zeros. It has no body: it writes arrays of the dtype that it computes in, and reads kDeltas and
// kNorms as such. Rows are contiguous, but a mask's may repeat one element.
struct Attention {
  enum Arrays {
    kQueries,
    kKeys,
    kValues,
    kMask,  // optional
    // Contiguous [batch, queries, 2]: a weight is exp(score - the first) times the second. One
    // logarithm would lose the second where a mask makes the first huge.
    kNorms,
    kOutput,  // in a gradient, the output's gradient
    kDeltas,  // contiguous [batch, queries]: each output row times its gradient
    kQueryGradient,
    kKeyGradient,  // these two are dense
    kValueGradient
  };
  // A weight is kept if Philox at kOffset plus its row-major position is below kKeptBelow,
  // and then multiplied by kKeptScale. The scales are doubles.
  enum Numbers { kScale, kKeptScale, kKeptBelow, kSeed, kOffset };

  int64_t batch;
  int64_t queries;
  int64_t keys;
  int64_t width;
  int64_t value_width;
  int32_t is_causal;
  int32_t has_dropout;
};

struct AttentionGradient : Attention {};

// Discrete Fourier transforms of up to three axes, in single or double precision. The input lies as
// its strides say, and the output is contiguous. Along the last axis, the spectrum of a real signal
// has length / 2 + 1 elements, unless it is whole. It has no body.
struct Fourier {
  enum Arrays { kInput, kOutput };
  enum Numbers { kScale };  // a double
  enum class Direction : int32_t { Forward, Backward, FromReal, FromRealToWhole, ToReal };
  static constexpr int kMaxRank = 3;

  Direction direction;
  int32_t rank;  // 1 for ToReal
  int64_t batch;
  int64_t batch_stride;
  std::array<int64_t, kMaxRank> lengths;  // outermost first; 1 from `rank` on
  std::array<int64_t, kMaxRank> strides;
};

// Dense linear algebra for each matrix of a batch, in single or double precision, with LAPACK's
// conventions. It has no body, and changes no input, so it can be run again.
//
// An input's batch has one stride, which may be 0. The outputs are dense, and matrices among them
// lie by columns. So do kSteps, and kMatrix wherever there are kSides, but for LeastSquares.
struct Solver {
  enum Arrays {
    kMatrix,  // [rows, columns]
    kSides,
    kSteps,   // Int32 pivots within their bounds, or the scales of reflectors
    kResult,  // [result_rows, result_columns]
    kValues,
    kExtra,
    kInfo  // Int32
  };
  // What each one writes, from kResult on.
  enum class Routine : int32_t {
    Lu,               // factors, pivots, info
    LuSolve,          // solution
    Permutation,      // values: the Int32 order in which `columns` pivots leave `rows` rows
    Cholesky,         // a factor whose other triangle is zero, info
    CholeskyInverse,  // the whole inverse, info
    TriangularSolve,  // solution
    Ldl,              // factors in the lower triangle, pivots, info
    LdlSolve,         // solution; NaN if a negative pivot has no partner
    Qr,               // R above the reflectors, their scales
    FormQ,            // the first columns of the reflectors' product
    ApplyQ,           // that product times the sides
    Eigh,             // optional vectors, values, info
    Eig,              // optional vectors, with a real matrix's pairs packed; complex values, info
    Svd,              // optional U, values, extra: optional Vh, info
    LeastSquares      // the solution above the residuals, singular values, extra: Int32 rank, info
  };
  enum Options : uint32_t {
    kUpper = 1,
    kUnitDiagonal = 2,
    kTransposed = 4,
    kConjugated = 8,  // only with kTransposed; for Ldl and LdlSolve, alone, and means Hermitian
    kFromRight = 16,
    kNoPivoting = 32,
    kFullMatrices = 64,
    // Of LeastSquares, which otherwise takes the matrix to have full rank.
    kByPivotedQr = 128,
    kByDividedSvd = 256,
    kByIteratedSvd = 512
  };
  enum Numbers { kSmallestRatio };  // a double: LAPACK's rcond

  Routine routine;
  uint32_t options;
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t result_rows;
  int64_t result_columns;

  bool has(Options option) const { return (options & option) != 0; }
};

using Kind = std::variant<Map, Reduction, Scan, Scatter, Sort, Product, Convolution, Sliding, Bags,
                          Attention, AttentionGradient, Fourier, Solver>;

// As explain() and profilers show it.
std::string_view name_of(const Kind& kind);

}  // namespace ext
