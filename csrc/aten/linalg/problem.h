// What the operators of linear algebra have in common: one of a Solver's routines, on tensors.
#pragma once

#include <ATen/core/Tensor.h>

#include "aten/support/boxed.h"
#include "aten/support/work.h"

namespace ext::aten {

using Routine = Solver::Routine;

// The tensors are a Solver's arrays, in any layout. The inputs are broadcast to the outputs' batch,
// and may overlap them.
struct Problem {
  Routine routine;
  uint32_t options = 0;
  at::Tensor matrix;
  at::Tensor sides;
  at::Tensor steps;  // vectors
  at::Tensor result;
  at::Tensor values;
  at::Tensor extra;
  at::Tensor info;
  double smallest_ratio = 0;
};

// Where the matrix or the result is empty, it only clears the info.
void submit(const Problem& problem);

constexpr uint32_t option_if(bool is_set, uint32_t options) { return is_set ? options : 0; }
constexpr uint32_t kAdjoint = Solver::kTransposed | Solver::kConjugated;

// The batch's sizes, and then the given ones.
at::DimVector batch_and(const at::Tensor& matrices, at::IntArrayRef sizes);
// Results for each of the matrices. New matrices lie by columns.
at::Tensor new_for_each(const at::Tensor& matrices, at::IntArrayRef sizes, at::ScalarType type);
at::Tensor new_matrices(const at::Tensor& matrices, int64_t rows, int64_t columns);
bool lies_by_columns(const at::Tensor& matrices);

void fill_with_identity(const at::Tensor& matrices);

// Waits for the info, and throws what CPU throws for it.
void check_info(const at::Tensor& info, const char* name);

// The pivots as Int32. Those outside [1, limit] are errors in the data, and become 1.
struct PivotBounds {
  int64_t limit;
  const char* if_below;
  const char* if_above;
  bool may_be_negative = false;  // then the bounds are for their sizes
};
at::Tensor checked_pivots(const at::Tensor& pivots, const PivotBounds& bounds);

// For the operators whose out= may have another dtype. The first returns where to compute a result
// like `model`: in `out` if that is empty and of its dtype. The second then brings it there.
at::Tensor place_for(const at::Tensor& out, const at::Tensor& model);
void deliver(at::Tensor& out, const at::Tensor& result);

}  // namespace ext::aten
