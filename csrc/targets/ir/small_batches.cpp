#include "targets/ir/small_batches.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace ext {
namespace {

// Fewer would leave most lanes idle. They keep the library's bits, which on the host are CPU's.
constexpr int64_t kLeastSmallBatch = 16;

bool has_plain_reals(const Array& array) {
  return array.access.dtype == DType::Float32 || array.access.dtype == DType::Float64;
}

// Of so many parts of a turn, and exact at each quarter.
double cosine_of(int64_t parts, int64_t whole) {
  return 4 * parts % whole == 0 && 4 * parts / whole % 2 == 1
             ? 0
             : std::cos(2 * std::numbers::pi * std::min(parts, whole - parts) / whole);
}

}  // namespace

bool is_small_batch(const Kernel& kernel, const Solver& solver) {
  using enum Solver::Routine;
  const auto routine = solver.routine;
  const bool is_elimination =
      routine == Lu || routine == LuSolve || routine == Cholesky || routine == TriangularSolve;
  const int64_t largest = is_elimination    ? math::kSmallOrder
                          : routine == Eigh ? math::kSmallEigenOrder
                                            : 0;
  return solver.batch >= kLeastSmallBatch && solver.rows == solver.columns &&
         solver.rows <= largest && !solver.has(Solver::kFromRight) &&
         has_plain_reals(kernel.arrays[Solver::kMatrix]);
}

bool is_small_batch(const Kernel&, const Fourier& fourier) {
  const int64_t length = fourier.lengths[0];
  return fourier.batch >= kLeastSmallBatch && fourier.rank == 1 && length <= math::kShortLength &&
         length / (length & -length) <= math::kShortOddPart;
}

bool is_small_batch(const Kernel& kernel, const Product& product) {
  return product.batch >= kLeastSmallBatch &&
         std::max({product.rows, product.columns, product.depth}) <= math::kSmallOrder &&
         std::ranges::all_of(kernel.arrays, [](const Array& array) {
           return has_plain_reals(array) && array.access.layout.dims().size() <= 1;
         });
}

std::byte* address_if_present(const BoundKernel& bound, int array) {
  return bound.kernel->arrays[array].exists() ? bound.address_of(array) : nullptr;
}

math::StridedMatrices strided_matrices(const BoundKernel& bound, int array) {
  const Array& matrices = bound.kernel->arrays[array];
  return {address_if_present(bound, array), matrices.batch_stride(), matrices.row_stride,
          matrices.column_stride};
}

math::SmallProblems small_problems(const BoundKernel& bound, const Solver& solver) {
  const bool is_symmetric =
      solver.routine == Solver::Routine::Cholesky || solver.routine == Solver::Routine::Eigh;
  math::StridedMatrices matrix = strided_matrices(bound, Solver::kMatrix);
  if (solver.has(is_symmetric ? Solver::kUpper : Solver::kTransposed)) {
    std::swap(matrix.row_stride, matrix.column_stride);
  }
  return {.matrix = matrix,
          .sides = strided_matrices(bound, Solver::kSides),
          .pivots = strided_matrices(bound, Solver::kSteps),
          .result = address_if_present(bound, Solver::kResult),
          .values = address_if_present(bound, Solver::kValues),
          .info = reinterpret_cast<int32_t*>(address_if_present(bound, Solver::kInfo)),
          .batch = solver.batch,
          .columns = solver.result_columns,
          .is_upper = solver.has(Solver::kUpper) != solver.has(Solver::kTransposed),
          .is_unit = solver.has(Solver::kUnitDiagonal),
          .is_transposed = solver.has(Solver::kTransposed),
          .swaps_rows = !solver.has(Solver::kNoPivoting)};
}

math::ShortSignals short_signals(const BoundKernel& bound, const Fourier& fourier) {
  using enum Fourier::Direction;
  const bool is_from_real = fourier.direction == FromReal || fourier.direction == FromRealToWhole;
  const int64_t parts = is_from_real ? 1 : 2;
  math::ShortSignals signals{
      .input = {bound.address_of(Fourier::kInput), parts * fourier.batch_stride, 1,
                parts * fourier.strides[0]},
      .output = bound.address_of(Fourier::kOutput),
      .batch = fourier.batch,
      .is_from_real = is_from_real,
      .is_to_real = fourier.direction == ToReal,
      .is_halved = fourier.direction == FromReal,
      .scale = std::bit_cast<double>(bound.kernel->numbers[Fourier::kScale])};
  const int64_t length = fourier.lengths[0];
  const double sign = fourier.direction == Backward || fourier.direction == ToReal ? 1 : -1;
  for (int64_t k = 0; k < length; ++k) {
    signals.roots[2 * k] = cosine_of(k, length);
    signals.roots[2 * k + 1] = sign * cosine_of(std::abs(4 * k - length), 4 * length);
  }
  return signals;
}

}  // namespace ext
