// What the operators that reduce have in common.
#pragma once

#include <ATen/MemoryOverlap.h>
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/core/Tensor.h>

#include "aten/support/results.h"
#include "aten/support/work.h"

namespace ext::aten {

// No dimensions means all of them.
inline DimMask mask_of(const at::Tensor& self, at::OptionalIntArrayRef dims) {
  engine::check_fits_a_mask(self.dim());
  return dims && !dims->empty() ? at::dim_list_to_bitset(dims, self.dim()) : DimMask().set();
}

// A new tensor for a reduction's results, which broadcasts against its input.
inline at::Tensor create_reduced(const at::Tensor& self, DimMask dims, at::ScalarType type) {
  at::DimVector sizes(self.sizes());
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    sizes[dim] = dims[dim] ? 1 : sizes[dim];
  }
  return create_result(sizes, {}, type, self.device());
}

// Reduces a formula over the tensor's elements into a new tensor that broadcasts against it.
inline at::Tensor reduce_keeping_dims(Reducer reducer, const at::Tensor& self, DimMask dims,
                                      at::ScalarType type,
                                      c10::function_ref<Value(Work&)> formula) {
  at::Tensor result = create_reduced(self, dims, type);
  Work work(self);
  work.submit(result, work.reduce(reducer, formula(work), dims));
  return result;
}

inline void write_result(Work& work, const at::Tensor& out, Value value) {
  at::assert_no_internal_overlap(out);
  work.write(out, value);
}

// The mean of nothing, in both parts of a complex number.
inline void fill_with_nan(const at::Tensor& out) {
  out.fill_(out.is_complex() ? at::Scalar(c10::complex<double>(NAN, NAN)) : at::Scalar(NAN));
}

inline Value add_up(Work& work, Value terms, DimMask dims) {
  if (terms.dtype == DType::Bool) {
    return work.reduce(Reducer::Max, terms, dims);
  }
  // CPU starts from +0, so a sum of negative zeros is positive.
  return work.reduce(Reducer::Sum, terms, dims) + 0;
}

}  // namespace ext::aten
