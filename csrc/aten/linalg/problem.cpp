#include "aten/linalg/problem.h"

#include <ATen/native/LinearAlgebraUtils.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/_linalg_check_errors.h>

#include "aten/support/results.h"

namespace ext::aten {
namespace {

// The one stride of the matrices once they are broadcast to a batch, if they have one.
std::optional<int64_t> stride_in_batch(const at::Tensor& matrices, at::IntArrayRef batch) {
  const int64_t missing = std::ssize(batch) - (matrices.dim() - 2);
  Layout layout;
  for (int64_t dim = std::ssize(batch) - 1; dim >= 0; --dim) {
    const bool repeats = dim < missing || matrices.size(dim - missing) == 1;
    layout.push({batch[dim], repeats ? 0 : matrices.stride(dim - missing)});
  }
  if (layout.dims().size() > 1) {
    return std::nullopt;
  }
  return layout.dims().empty() ? 0 : layout.dims()[0].stride;
}

bool has_plain_elements(const at::Tensor& tensor) { return !tensor.is_conj() && !tensor.is_neg(); }

void add_input(Work& work, at::Tensor matrices, at::IntArrayRef batch, bool needs_columns) {
  if (!matrices.defined()) {
    work.leave_array_out();
    return;
  }
  const int64_t rows = matrices.size(-2);
  const int64_t columns = matrices.size(-1);
  TORCH_CHECK(std::max(rows, columns) <= INT32_MAX, "A matrix of ", rows, " by ", columns,
              " is too large for the ext device's linear algebra");
  if (!has_plain_elements(matrices) || (needs_columns && !lies_by_columns(matrices))) {
    matrices = new_matrices(matrices, rows, columns).copy_(matrices);
  }
  std::optional<int64_t> stride = stride_in_batch(matrices, batch);
  if (!stride) {
    at::DimVector sizes(batch);
    sizes.append({rows, columns});
    matrices = new_matrices(matrices.expand(sizes), rows, columns).copy_(matrices);
    stride = rows * columns;
  }
  work.add_matrices(view_as(
      matrices, {c10::multiply_integers(batch), rows, columns},
      {*stride, rows == 1 ? 1 : matrices.stride(-2), columns == 1 ? rows : matrices.stride(-1)}));
}

// Returns the tensor that the kernel writes.
at::Tensor add_output(Work& work, const at::Tensor& out, bool is_matrix) {
  if (!out.defined()) {
    work.leave_array_out();
    return out;
  }
  const bool is_dense = is_matrix ? out.mT().is_contiguous() : out.is_contiguous();
  at::Tensor written = is_dense && has_plain_elements(out) ? out
                       : is_matrix
                           ? new_matrices(out, out.size(-2), out.size(-1))
                           : create_result(out.sizes(), {}, out.scalar_type(), out.device());
  work.add_dense(view_of(written, to_dtype(written.scalar_type())), /*is_written=*/true);
  return written;
}

}  // namespace

void submit(const Problem& problem) {
  const auto& [routine, options, matrix, sides, steps, result, values, extra, info, ratio] =
      problem;
  const at::Tensor& first = result.defined() ? result : values;
  if (first.numel() == 0 || (matrix.defined() && matrix.numel() == 0)) {
    if (info.defined()) {
      info.zero_();
    }
    return;
  }
  if (matrix.defined()) {
    const at::ScalarType real = c10::toRealValueType(matrix.scalar_type());
    TORCH_CHECK_NOT_IMPLEMENTED(real == at::kFloat || real == at::kDouble, "\"",
                                engine::Call::name(), "\" not implemented for '",
                                matrix.scalar_type(), "'");
  }
  const at::IntArrayRef batch = first.sizes().slice(0, first.dim() - (result.defined() ? 2 : 1));
  const Solver solver{routine,
                      options,
                      c10::multiply_integers(batch),
                      matrix.defined() ? matrix.size(-2) : values.size(-1),
                      matrix.defined() ? matrix.size(-1) : steps.size(-1),
                      result.defined() ? result.size(-2) : 0,
                      result.defined() ? result.size(-1) : 0};
  Work work(first, {solver.batch, solver.rows, solver.columns}, {3, 2, 1});
  add_input(work, matrix, batch, sides.defined() && routine != Routine::LeastSquares);
  add_input(work, sides, batch, /*needs_columns=*/false);
  add_input(work, steps.defined() ? steps.unsqueeze(-1) : steps, batch, /*needs_columns=*/true);
  const std::array outputs{&result, &values, &extra, &info};
  const std::array written{add_output(work, result, true), add_output(work, values, false),
                           add_output(work, extra, routine == Routine::Svd),
                           add_output(work, info, false)};
  work.add_number(engine::bits_of(ratio));
  work.become(solver);
  work.submit();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!written[i].is_same(*outputs[i])) {
      outputs[i]->copy_(written[i]);
    }
  }
}

at::DimVector batch_and(const at::Tensor& matrices, at::IntArrayRef sizes) {
  at::DimVector all(matrices.sizes().slice(0, matrices.dim() - 2));
  all.append(sizes.begin(), sizes.end());
  return all;
}

at::Tensor new_for_each(const at::Tensor& matrices, at::IntArrayRef sizes, at::ScalarType type) {
  return create_result(batch_and(matrices, sizes), {}, type, matrices.device());
}

at::Tensor new_matrices(const at::Tensor& matrices, int64_t rows, int64_t columns) {
  const at::DimVector sizes = batch_and(matrices, {rows, columns});
  return create_result(sizes, at::native::batched_matrix_contiguous_strides(sizes, true),
                       matrices.scalar_type(), matrices.device());
}

bool lies_by_columns(const at::Tensor& matrices) {
  return (matrices.size(-2) == 1 || matrices.stride(-2) == 1) &&
         (matrices.size(-1) == 1 ||
          (matrices.stride(-1) >= matrices.size(-2) && matrices.stride(-1) <= INT32_MAX));
}

void fill_with_identity(const at::Tensor& matrices) {
  Work work(matrices);
  const Value row = work.coordinate(matrices.dim() - 2);
  work.submit(matrices, row == work.coordinate(matrices.dim() - 1));
}

void check_info(const at::Tensor& info, const char* name) {
  at::_linalg_check_errors(info.contiguous(), name, /*is_matrix=*/info.dim() == 0);
}

at::Tensor checked_pivots(const at::Tensor& pivots, const PivotBounds& bounds) {
  at::Tensor checked = create_result(pivots.sizes(), {}, at::kInt, pivots.device());
  Work work(checked);
  const Value pivot = work.read(pivots, pivots.scalar_type() == at::kInt ? at::kInt : at::kLong);
  const auto limit = static_cast<double>(bounds.limit);
  const Value is_below = bounds.may_be_negative ? pivot == 0 : pivot < 1;
  const Value is_above =
      (pivot > limit) | (bounds.may_be_negative ? pivot < -limit : pivot != pivot);
  raise_if(is_below, bounds.if_below);
  raise_if(is_above, bounds.if_above);
  work.submit(checked, where(is_below | is_above, constant(pivot, 1), pivot));
  return checked;
}

at::Tensor place_for(const at::Tensor& out, const at::Tensor& model) {
  if (!out.defined() || out.numel() > 0 || out.dtype() != model.dtype()) {
    return model;
  }
  restride(out, model.sizes(), model.strides());
  return out;
}

void deliver(at::Tensor& out, const at::Tensor& result) {
  if (!out.defined()) {
    out = result;
  } else if (!out.is_same(result)) {
    at::native::resize_output(out, result.sizes());
    out.copy_(result);
  }
}

}  // namespace ext::aten
