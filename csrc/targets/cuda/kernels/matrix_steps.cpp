#include "targets/cuda/kernels/matrix_steps.h"

#include <c10/util/StringUtil.h>

#include "targets/cuda/kernels/products.h"

namespace ext::cuda {
namespace {

// Their number is the first argument.
Launch launch_of_threads(int64_t threads) {
  Launch launch{ceil_div(threads, kThreads)};
  launch.add(threads);
  return launch;
}

std::string for_dtype(const char* arguments, DType dtype) {
  return c10::str(arguments, "<", name_of(dtype), ">");
}

void start_ldl(Queue& queue, const char* step, int64_t blocks, const DenseBatch& changed,
               bool is_hermitian, const StridedMatrices& factors, const StridedMatrices& pivots,
               int* info) {
  Launch launch{blocks};
  launch.add(changed.count, changed.rows, is_hermitian);
  launch.add_struct(factors);
  launch.add_struct(pivots);
  launch.add(info, changed.memory, changed.columns);
  queue.start(step_source("ldl", step, for_dtype("LdlArguments", changed.dtype)),
              std::move(launch));
}

}  // namespace

DenseBatch move_matrices(Queue& queue, const DenseBatch& to, const StridedMatrices& from,
                         const MatrixMove& how) {
  Launch launch = launch_of_threads(to.count * to.rows * to.columns);
  add_divisors(launch, to.rows, to.columns);
  launch.add_struct(from);
  launch.add(to.memory);
  launch.add_struct(how);
  queue.start(step_source("matrices", "move", for_dtype("MoveArguments", to.dtype)),
              std::move(launch));
  return to;
}

void point_at(Queue& queue, void** pointers, const StridedMatrices& matrices, DType dtype,
              int64_t count) {
  Launch launch = launch_of_threads(count);
  launch.add(matrices.data, matrices.batch_stride * size_of(dtype), pointers);
  queue.start(step_source("matrices", "point", "PointerArguments"), std::move(launch));
}

void find_orders(Queue& queue, const DenseBatch& orders, int first, const StridedMatrices& pivots,
                 int64_t pivot_count) {
  Launch launch = launch_of_threads(orders.count);
  launch.add(orders.rows, first, orders.memory, pivots.data, pivot_count, pivots.batch_stride);
  queue.start(step_source("matrices", "permute", "OrderArguments"), std::move(launch));
}

void inspect(Queue& queue, Inspection inspection, const DenseBatch& shape,
             const StridedMatrices& matrices, int* info) {
  Launch launch = launch_of_threads(
      shape.count * (inspection == Inspection::AnyNan ? shape.rows * shape.columns : 1));
  add_divisors(launch, shape.rows, shape.columns);
  launch.add_struct(matrices);
  launch.add(info, inspection);
  queue.start(step_source("matrices", "inspect", for_dtype("InspectArguments", shape.dtype)),
              std::move(launch));
}

void factor_ldl(Queue& queue, const DenseBatch& a, bool is_hermitian, const DenseBatch& pivots,
                int* info) {
  start_ldl(queue, "factor", a.count, a, is_hermitian, strided(a), strided(pivots), info);
}

void solve_ldl(Queue& queue, const DenseBatch& sides, bool is_hermitian,
               const StridedMatrices& factors, const StridedMatrices& pivots) {
  start_ldl(queue, "solve", ceil_div(sides.count * sides.columns, kThreads), sides, is_hermitian,
            factors, pivots, nullptr);
}

}  // namespace ext::cuda
