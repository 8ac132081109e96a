// linalg.lstsq, with CPU's four drivers.
#include <ATen/TensorOperators.h>
#include <ATen/native/LinearAlgebraUtils.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/linalg_svd.h>
#include <ATen/ops/real.h>
#include <ATen/ops/where.h>

#include "aten/linalg/problem.h"
#include "aten/support/results.h"
#include "engine/schedule/device.h"

namespace ext::aten {
namespace {

uint32_t options_of_driver(std::string driver) {
  std::ranges::transform(driver, driver.begin(), [](unsigned char c) { return std::tolower(c); });
  TORCH_CHECK(
      driver == "gels" || driver == "gelsy" || driver == "gelsd" || driver == "gelss",
      "torch.linalg.lstsq: parameter `driver` should be one of (gels, gelsy, gelsd, gelss)");
  return option_if(driver == "gelsy", Solver::kByPivotedQr) |
         option_if(driver == "gelsd", Solver::kByDividedSvd) |
         option_if(driver == "gelss", Solver::kByIteratedSvd);
}

// A wide matrix is factored as its adjoint, which gives the shortest solution.
void solve_by_qr(const Problem& problem) {
  const at::Tensor& a = problem.matrix;
  const bool is_tall = a.size(-2) >= a.size(-1);
  const at::Tensor tall = is_tall ? a : a.mH();
  const int64_t order = tall.size(-1);
  const at::Tensor packed = new_matrices(tall, tall.size(-2), order);
  const at::Tensor scales = new_for_each(tall, {order}, a.scalar_type());
  submit({.routine = Routine::Qr, .matrix = tall, .result = packed, .values = scales});
  const at::Tensor r = packed.narrow(-2, 0, order);
  const at::Tensor head = problem.result.narrow(-2, 0, order);
  if (!is_tall) {
    problem.result.zero_();
    head.copy_(at::linalg_solve_triangular(r.mH(), problem.sides, /*upper=*/false));
  }
  submit({.routine = Routine::ApplyQ,
          .options = option_if(is_tall, kAdjoint),
          .matrix = packed,
          .sides = is_tall ? problem.sides : problem.result,
          .steps = scales,
          .result = problem.result});
  if (is_tall) {
    head.copy_(at::linalg_solve_triangular(r, head, /*upper=*/true));
  }
  // As in LAPACK, a zero on R's diagonal is an error unless the whole matrix is zero.
  const at::Tensor is_nonzero = a.flatten(-2).any(-1);
  const auto [has_zero, place] = r.diagonal(0, -2, -1).eq(0).max(-1);
  problem.info.copy_((place + 1) * (has_zero & is_nonzero));
  problem.result.masked_fill_(is_nonzero.logical_not().unsqueeze(-1).unsqueeze(-1), 0);
}

void solve_by_svd(const Problem& problem) {
  const at::Tensor& a = problem.matrix;
  const auto [u, values, vh] = at::linalg_svd(a, /*full_matrices=*/false);
  const double ratio = problem.smallest_ratio < 0 ? at::native::_get_epsilon(values.scalar_type())
                                                  : problem.smallest_ratio;
  const at::Tensor counts = values > values.slice(-1, 0, 1) * ratio;
  const at::Tensor weights = at::where(counts, values.reciprocal(), 0).unsqueeze(-1);
  const at::Tensor solution = vh.mH().matmul(weights * u.mH().matmul(problem.sides));
  problem.result.zero_().narrow(-2, 0, a.size(-1)).copy_(solution);
  if (a.size(-2) > a.size(-1)) {
    // Only the length of what lies below the solution matters.
    problem.result.select(-2, a.size(-1)).copy_((problem.sides - a.matmul(solution)).norm(2, -2));
  }
  if (problem.values.defined()) {
    problem.values.copy_(values);
  }
  problem.extra.copy_(counts.sum(-1));
  problem.info.zero_();
}

void solve_least_squares(const Problem& problem) {
  if (problem.matrix.numel() > 0 && problem.sides.numel() > 0) {
    engine::has_least_squares() ? submit(problem)
    : problem.options == 0      ? solve_by_qr(problem)
                                : solve_by_svd(problem);
  } else if (problem.options != 0) {
    solve_by_svd(problem);
  } else {
    problem.result.zero_();
    problem.info.zero_();
  }
}

// Drops the repeats of what depends only on the matrices, where those were broadcast.
at::Tensor once_for_each(at::Tensor found, const at::Tensor& matrices) {
  for (int64_t dim = 0; dim < matrices.dim() - 2; ++dim) {
    found = found.slice(dim, 0, matrices.size(dim));
  }
  return found;
}

void check_least_squares(Outputs& outputs, const at::Tensor& a, const at::Tensor& b) {
  constexpr const char* kName = "torch.linalg.lstsq";
  TORCH_CHECK(a.dim() >= 2, kName, ": input must have at least 2 dimensions.");
  TORCH_CHECK(b.dim() >= 1, kName, ": other must have at least 1 dimension.");
  TORCH_CHECK(a.dtype() == b.dtype(), kName,
              ": Expected input and other to have the same dtype, but got input's dtype ",
              a.scalar_type(), " and other's dtype ", b.scalar_type());
  TORCH_CHECK(a.dim() == b.dim() || a.dim() == b.dim() + 1, kName,
              ": input.dim() must be greater or equal to other.dim() and (input.dim() - "
              "other.dim()) <= 1");
  const int64_t row_dim = at::native::linalg_solve_is_vector_rhs(a, b) ? -1 : -2;
  TORCH_CHECK(a.size(-2) == b.size(row_dim), kName, ": input.size(-2) should match other.size(",
              row_dim, ")");
  const at::ScalarType real = c10::toRealValueType(a.scalar_type());
  at::native::checkLinalgCompatibleDtype(kName, outputs[0], a, "solution");
  at::native::checkLinalgCompatibleDtype(kName, outputs[1].scalar_type(), real, "solution");
  at::native::checkLinalgCompatibleDtype(kName, outputs[2].scalar_type(), at::kLong, "rank");
  at::native::checkLinalgCompatibleDtype(kName, outputs[3].scalar_type(), real, "singular_values");
}

// Only the out= form, which the other calls.
void lstsq(Outputs& outputs, const at::Tensor& a, const at::Tensor& b, std::optional<double> rcond,
           const std::optional<std::string>& driver) {
  check_least_squares(outputs, a, b);
  const uint32_t options = options_of_driver(driver.value_or("gelsy"));
  const bool has_values = (options & (Solver::kByDividedSvd | Solver::kByIteratedSvd)) != 0;
  const int64_t rows = a.size(-2);
  const int64_t columns = a.size(-1);
  const at::ScalarType real = c10::toRealValueType(a.scalar_type());
  const double ratio = rcond ? *rcond : at::native::_get_epsilon(real) * std::max(rows, columns);
  const bool is_vector = at::native::linalg_solve_is_vector_rhs(a, b);
  const at::Tensor sides = is_vector ? b.unsqueeze(-1) : b;

  std::vector<int64_t> sizes = at::native::broadcast_batch_size(a, sides, a.dim() - 2);
  sizes.insert(sizes.end(), {std::max(rows, columns), sides.size(-1)});
  const at::Tensor solution = place_for(
      outputs[0], create_result(sizes, at::native::batched_matrix_contiguous_strides(sizes, true),
                                a.scalar_type(), a.device()));
  const Problem problem{
      .routine = Routine::LeastSquares,
      .options = options,
      .matrix = a,
      .sides = sides,
      .result = solution,
      .values = has_values ? new_for_each(solution, {std::min(rows, columns)}, real) : at::Tensor(),
      .extra = options != 0 ? new_for_each(solution, {}, at::kInt) : at::Tensor(),
      .info = new_for_each(solution, {}, at::kInt),
      .smallest_ratio = ratio};
  solve_least_squares(problem);

  const at::Tensor none = create_result({0}, {}, real, a.device());
  at::Tensor residuals = none;
  if (rows > columns && options != Solver::kByPivotedQr &&
      (!has_values || problem.extra.eq(columns).all().item<bool>())) {
    const at::Tensor below = solution.narrow(-2, columns, rows - columns);
    residuals = at::real(below.mul_(below.conj())).sum(-2);
  }
  const at::Tensor head = solution.narrow(-2, 0, columns);
  const at::Tensor shown = is_vector ? head.squeeze(-1) : head;
  solution.as_strided_(shown.sizes(), shown.strides());
  deliver(outputs[0], solution);
  deliver(outputs[1], residuals);
  deliver(outputs[2], options != 0 ? once_for_each(problem.extra, a) : none);
  deliver(outputs[3], has_values ? once_for_each(problem.values, a) : none);
  const at::Tensor info = once_for_each(problem.info, a);
  check_info(info.numel() == 1 ? info.squeeze() : info, "torch.linalg.lstsq");
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"", "", "linalg_lstsq.out"}, boxed(lstsq));
}

}  // namespace
}  // namespace ext::aten
