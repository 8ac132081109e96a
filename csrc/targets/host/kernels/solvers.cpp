// Chooses between our kernels for batches of small problems, and LibTorch's FFT and LAPACK.
#include <numeric>

#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/libraries/fft.h"
#include "targets/host/libraries/lapack.h"
#include "targets/host/simd/small_kernels.h"
#include "targets/host/tiles/parallel.h"
#include "targets/ir/small_batches.h"

namespace ext::host {
namespace {

const SmallLoops& small_loops_for(const BoundKernel& bound) {
  const DType dtype = bound.kernel->arrays[0].access.dtype;
  return dtype == DType::Float32 || dtype == DType::Complex64 ? small_kernels().floats
                                                              : small_kernels().doubles;
}

template <class Problems>
void run_across_batch(const SmallLoops& loops, SmallLoops::Loop<Problems> loop,
                      const Problems& problems, int size, int64_t cost_of_each) {
  share_out(ceil_div(problems.batch, loops.lanes), loops.lanes * cost_of_each, INT_MAX,
            [&](int64_t, NextRange next) {
              for (int64_t begin = 0, end = 0; next(begin, end);) {
                loop(problems, size, begin * loops.lanes,
                     std::min<int64_t>(end * loops.lanes, problems.batch));
              }
            });
}

void find_permutations(const BoundKernel& bound, const Solver& solver) {
  const auto* const pivots = reinterpret_cast<const int32_t*>(bound.address_of(Solver::kSteps));
  const int64_t stride = bound.kernel->arrays[Solver::kSteps].batch_stride();
  parallel_for(solver.batch, 8 * solver.rows, [&](int64_t begin, int64_t end) {
    for (int64_t matrix = begin; matrix < end; ++matrix) {
      int32_t* const order =
          reinterpret_cast<int32_t*>(bound.address_of(Solver::kValues)) + matrix * solver.rows;
      std::iota(order, order + solver.rows, 0);
      for (int64_t step = 0; step < solver.columns; ++step) {
        std::swap(order[step], order[pivots[matrix * stride + step] - 1]);
      }
    }
  });
}

}  // namespace

Author run(const BoundKernel& bound, const Solver& solver) {
  using enum Solver::Routine;
  if (solver.routine == Permutation) {
    find_permutations(bound, solver);
    return Author::Us;
  }
  if (!is_small_batch(*bound.kernel, solver)) {
    solve_by_lapack(bound, solver);
    return Author::Library;
  }
  const SmallLoops& loops = small_loops_for(bound);
  const int64_t sides = solver.routine == Eigh ? 32 : solver.result_columns;
  run_across_batch(loops,
                   solver.routine == Lu         ? loops.lu
                   : solver.routine == Cholesky ? loops.cholesky
                   : solver.routine == Eigh     ? loops.eigh
                                                : loops.solve,
                   small_problems(bound, solver), solver.rows,
                   solver.rows * solver.rows * (sides + 8));
  return Author::Us;
}

Author run(const BoundKernel& bound, const Fourier& fourier) {
  if (!is_small_batch(*bound.kernel, fourier) || library_is_quicker(fourier)) {
    transform_by_library(bound, fourier);
    return Author::Library;
  }
  const SmallLoops& loops = small_loops_for(bound);
  run_across_batch(loops, loops.fourier, short_signals(bound, fourier), fourier.lengths[0],
                   24 * fourier.lengths[0]);
  return Author::Us;
}

}  // namespace ext::host
