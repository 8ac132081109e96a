#include "targets/cuda/kernels/small_batches.h"

#include <c10/util/StringUtil.h>

#include "targets/cuda/kernels/products.h"

namespace ext::cuda {
namespace {

std::string_view part_name(const BoundKernel& bound) {
  return name_of(real_of(bound.kernel->arrays[0].access.dtype));
}

}  // namespace

void solve_small_batch(Queue& queue, const BoundKernel& bound, const Solver& solver) {
  using enum Solver::Routine;
  const bool has_sides = bound.kernel->arrays[Solver::kSides].exists();
  Launch launch{ceil_div(solver.batch * (has_sides ? solver.result_columns : 1), kThreads)};
  launch.add_struct(small_problems(bound, solver));
  const char* const step = has_sides                    ? "solve"
                           : solver.routine == Lu       ? "lu"
                           : solver.routine == Cholesky ? "cholesky"
                                                        : "eigh";
  queue.start_step(
      [&] {
        return step_source("small", step,
                           c10::str("SmallArguments<", part_name(bound), ", ", solver.rows, ">"));
      },
      std::move(launch));
}

void transform_small_batch(Queue& queue, const BoundKernel& bound, const Fourier& fourier) {
  Launch launch{ceil_div(fourier.batch, kThreads)};
  launch.add_struct(short_signals(bound, fourier));
  queue.start_step(
      [&] {
        return step_source("small", "fourier",
                           c10::str("SmallArguments<", part_name(bound), ", ", fourier.lengths[0],
                                    ", ShortSignals>"));
      },
      std::move(launch));
}

void multiply_small_batch(Queue& queue, const BoundKernel& bound, const Product& product,
                          std::byte* sums) {
  Launch launch{ceil_div(bound.kernel->numel, kThreads)};
  launch.add(bound.kernel->numel);
  add_divisors(launch, product.columns, product.rows);
  launch.add(product.depth);
  launch.add_struct(strided_matrices(bound, Product::kLeft));
  launch.add_struct(strided_matrices(bound, Product::kRight));
  launch.add(sums);
  queue.start_step(
      [&] {
        return step_source("small", "multiply",
                           c10::str("ProductArguments<", part_name(bound), ">"));
      },
      std::move(launch));
}

}  // namespace ext::cuda
