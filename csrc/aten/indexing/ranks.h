// Sorts, as the positions of elements in their order.
#pragma once

#include <ATen/core/Tensor.h>

#include "aten/support/work.h"

namespace ext::aten {

// An unsigned number that orders as the value does. The zeros are equal, and NaN comes last.
Value sort_key(Value x);

// Where the elements of `count` ranks from `first` on stand along a dimension, after a stable sort.
// The tensor has that dimension.
at::Tensor positions_by_rank(const at::Tensor& self, int64_t dim, bool descending, int64_t first,
                             int64_t count);

// Where the set elements of a mask stand. Both tensors are contiguous, and `positions` has an
// element for each of them. Only for a target that compacts masks.
void list_set_elements(const at::Tensor& positions, const at::Tensor& mask);

}  // namespace ext::aten
