// Reductions of one pass: sums, products, truth, and the minima and maxima.
#include <ATen/OpMathType.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/all_meta.h>
#include <ATen/ops/amax_meta.h>
#include <ATen/ops/amin_meta.h>
#include <ATen/ops/aminmax_meta.h>
#include <ATen/ops/any_meta.h>
#include <ATen/ops/argmax_meta.h>
#include <ATen/ops/argmin_meta.h>
#include <ATen/ops/max_meta.h>
#include <ATen/ops/mean_meta.h>
#include <ATen/ops/min_meta.h>
#include <ATen/ops/prod_meta.h>
#include <ATen/ops/sum_meta.h>

#include <algorithm>
#include <numeric>

#include "aten/reductions/reducing.h"
#include "aten/support/define.h"

namespace ext::aten {
namespace {

using namespace at::meta;

void sum(Outputs& outputs, const at::Tensor& self, at::OptionalIntArrayRef dims, bool keepdim,
         std::optional<at::ScalarType> type) {
  Inferred<structured_sum_dim_IntList>(outputs).meta(self, dims, keepdim, type);
  const at::Tensor& out = outputs[0];
  if (self.numel() == 0) {
    out.zero_();
    return;
  }
  Work work(self);
  write_result(work, out, add_up(work, work.read(self, out.scalar_type()), mask_of(self, dims)));
  work.submit();
}

void nansum(Outputs& outputs, const at::Tensor& self, at::OptionalIntArrayRef dims, bool keepdim,
            std::optional<at::ScalarType> type) {
  TORCH_CHECK(!self.is_complex(), "nansum on CPU does not support complex inputs");
  if (self.is_floating_point()) {
    check_dtype("nansum", Dtypes::Real,
                type.value_or((outputs[0].defined() ? outputs[0] : self).scalar_type()));
  }
  sum(outputs, self.is_floating_point() ? self.masked_fill(self.isnan(), 0) : self, dims, keepdim,
      type);
}

void count_nonzero(Outputs& outputs, const at::Tensor& self, at::IntArrayRef dims) {
  sum(outputs, self.ne(0), dims, false, {});
}

void multiply_up(const at::Tensor& self, DimMask dims, const at::Tensor& out) {
  if (self.numel() == 0) {
    out.fill_(1);
    return;
  }
  Work work(self);
  write_result(work, out, work.reduce(Reducer::Prod, work.read(self, out.scalar_type()), dims));
  work.submit();
}

void prod(Outputs& outputs, const at::Tensor& self, int64_t dim, bool keepdim,
          std::optional<at::ScalarType> type) {
  Inferred<structured_prod_dim_int>(outputs).meta(self, dim, keepdim, type);
  multiply_up(self, mask_of(self, dim), outputs[0]);
}

void prod_of_all(Outputs& outputs, const at::Tensor& self, std::optional<at::ScalarType> type) {
  Inferred<structured_sum_dim_IntList>(outputs).meta(self, {}, false, type);
  multiply_up(self, mask_of(self, {}), outputs[0]);
}

// `all` is the minimum of the truth values, and `any` their maximum.
void reduce_truths(Reducer reducer, const at::Tensor& self, DimMask dims, const at::Tensor& out) {
  if (self.numel() == 0) {
    out.fill_(reducer == Reducer::Min);
    return;
  }
  Work work(self);
  write_result(work, out, work.reduce(reducer, work.read(self, at::kBool), dims));
  work.submit();
}

template <Reducer kReducer, class WholeMeta, class DimMeta, class DimsMeta>
void truth_reduction(torch::Library& library, const std::string& name) {
  define_pure(library, {name, "", name + ".all_out"}, [](Outputs& outputs, const at::Tensor& self) {
    Inferred<WholeMeta>(outputs).meta(self);
    reduce_truths(kReducer, self, mask_of(self, {}), outputs[0]);
  });
  define_pure(library, {name + ".dim", "", name + ".out"},
              [](Outputs& outputs, const at::Tensor& self, int64_t dim, bool keepdim) {
                Inferred<DimMeta>(outputs).meta(self, dim, keepdim);
                reduce_truths(kReducer, self, mask_of(self, dim), outputs[0]);
              });
  define_pure(
      library, {name + ".dims", "", name + ".dims_out"},
      [](Outputs& outputs, const at::Tensor& self, at::OptionalIntArrayRef dims, bool keepdim) {
        Inferred<DimsMeta>(outputs).meta(self, dims, keepdim);
        // Here alone, an empty list means no dimension.
        reduce_truths(kReducer, self, dims && dims->empty() ? DimMask() : mask_of(self, dims),
                      outputs[0]);
      });
}

void mean(Outputs& outputs, const at::Tensor& self, at::OptionalIntArrayRef dims, bool keepdim,
          std::optional<at::ScalarType> type) {
  Inferred<structured_mean_dim>(outputs).meta(self, dims, keepdim, type);
  const at::Tensor& out = outputs[0];
  TORCH_CHECK(out.is_floating_point() || out.is_complex(),
              "result type Float can't be cast to the desired output type ", out.scalar_type());
  if (self.numel() == 0) {
    fill_with_nan(out);
    return;
  }
  const at::ScalarType sum_type = at::toOpMathType(out.scalar_type());
  Work work(self);
  const Value total = add_up(work, work.read(self, sum_type), mask_of(self, dims));
  write_result(work, out, total / work.number(self.numel() / out.numel(), sum_type));
  work.submit();
}

void extreme_values(Reducer reducer, const at::Tensor& self, DimMask dims, const at::Tensor& out) {
  if (self.numel() == 0) {
    return;
  }
  check_dtype(reducer == Reducer::Min ? "min" : "max", Dtypes::Real, self.scalar_type());
  Work work(self);
  write_result(work, out, work.reduce(reducer, work.read(self, self.scalar_type()), dims));
  work.submit();
}

template <Reducer kReducer, class Meta>
void extreme_over_dims(Outputs& outputs, const at::Tensor& self, at::IntArrayRef dims,
                       bool keepdim) {
  Inferred<Meta>(outputs).meta(self, dims, keepdim);
  extreme_values(kReducer, self, mask_of(self, dims), outputs[0]);
}

void aminmax(Outputs& outputs, const at::Tensor& self, std::optional<int64_t> dim, bool keepdim) {
  Inferred<structured_aminmax>(outputs).meta(self, dim, keepdim);
  const DimMask dims = dim ? mask_of(self, *dim) : mask_of(self, {});
  // The first result may overwrite the input.
  const at::Tensor input = self.is_alias_of(outputs[0]) ? self.clone() : self;
  extreme_values(Reducer::Min, input, dims, outputs[0]);
  extreme_values(Reducer::Max, input, dims, outputs[1]);
}

template <Reducer kReducer>
void extreme_of_all(Outputs& outputs, const at::Tensor& self) {
  const char* op = kReducer == Reducer::Min ? "min" : "max";
  TORCH_CHECK(self.numel() > 0, op,
              "(): Expected reduction dim to be specified for input.numel() == 0. "
              "Specify the reduction dim with the 'dim' argument.");
  const at::ScalarType type = (outputs[0].defined() ? outputs[0] : self).scalar_type();
  TORCH_CHECK(at::canCast(self.scalar_type(), type), op, "(): result type ", self.scalar_type(),
              " can't be cast to the desired output type ", type);
  extreme_values(kReducer, self, mask_of(self, {}),
                 outputs.prepare(0, {}, {}, self.options().dtype(type)));
}

template <Reducer kReducer, class Meta>
void extreme_with_index(Outputs& outputs, const at::Tensor& self, int64_t dim, bool keepdim) {
  Inferred<Meta>(outputs).meta(self, dim, keepdim);
  Work work(self);
  const auto [value, index] =
      work.reduce_with_index(kReducer, work.read(self, self.scalar_type()), mask_of(self, dim));
  write_result(work, outputs[0], value);
  write_result(work, outputs[1], index);
  work.submit();
}

template <Reducer kReducer, class Meta>
void index_of_extreme(Outputs& outputs, const at::Tensor& self, std::optional<int64_t> dim,
                      bool keepdim) {
  Inferred<Meta>(outputs).meta(self, dim, keepdim);
  check_dtype(kReducer == Reducer::Min ? "argmin" : "argmax", Dtypes::NoBool, self.scalar_type());
  // Without a dimension, the index counts in row-major order whatever the strides.
  Work work(self, dim ? self.strides() : at::IntArrayRef(c10::contiguous_strides(self.sizes())));
  const DimMask dims = dim ? mask_of(self, *dim) : mask_of(self, {});
  write_result(work, outputs[0],
               work.reduce_with_index(kReducer, work.read(self, self.scalar_type()), dims).index);
  work.submit();
}

bool equal(const at::Tensor& self, const at::Tensor& other) {
  TORCH_CHECK(self.device() == other.device(),
              "Cannot compare two tensors on different devices. Got: ", self.device(), " and ",
              other.device());
  if (self.sizes() != other.sizes() || self.numel() == 0) {
    return self.sizes() == other.sizes();
  }
  // Most tensors that differ do so early, so a large one's first bytes are compared ahead.
  constexpr int64_t kLarge = 1 << 19;
  constexpr int64_t kSample = 1 << 10;
  if (self.numel() >= kLarge) {
    at::DimVector corner(self.sizes());
    at::DimVector dims(self.dim());
    std::iota(dims.begin(), dims.end(), 0);
    std::ranges::sort(dims, {}, [&](int64_t dim) { return self.stride(dim); });
    for (int64_t room = kSample; const int64_t dim : dims) {
      corner[dim] = std::min(corner[dim], room);
      room /= corner[dim];
    }
    if (!equal(self.as_strided(corner, self.strides()),
               other.as_strided(corner, other.strides()))) {
      return false;
    }
  }
  return self.eq(other).amin().item<bool>();
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"equal"}, equal);
  define_pure(library, {"sum.dim_IntList", "", "sum.IntList_out"}, sum);
  define_pure(library, {"nansum", "", "nansum.out"}, nansum);
  define_pure(library, {"count_nonzero.dim_IntList", "", ""}, count_nonzero);
  define_pure(library, {"prod.dim_int", "", "prod.int_out"}, prod);
  define_pure(library, {"prod", "", ""}, prod_of_all);
  truth_reduction<Reducer::Min, structured_all, structured_all_dim, structured_all_dims>(library,
                                                                                         "all");
  truth_reduction<Reducer::Max, structured_any, structured_any_dim, structured_any_dims>(library,
                                                                                         "any");
  define_pure<2>(library, {"aminmax", "", "aminmax.out"}, aminmax);
  define_pure(library, {"mean.dim", "", "mean.out"}, mean);
  define_pure(library, {"min", "", "min.unary_out"}, extreme_of_all<Reducer::Min>);
  define_pure(library, {"max", "", "max.unary_out"}, extreme_of_all<Reducer::Max>);
  define_pure(library, {"amin", "", "amin.out"}, extreme_over_dims<Reducer::Min, structured_amin>);
  define_pure(library, {"amax", "", "amax.out"}, extreme_over_dims<Reducer::Max, structured_amax>);
  define_pure(library, {"argmin", "", "argmin.out"},
              index_of_extreme<Reducer::Min, structured_argmin>);
  define_pure(library, {"argmax", "", "argmax.out"},
              index_of_extreme<Reducer::Max, structured_argmax>);
  define_pure<2>(library, {"min.dim", "", "min.dim_min"},
                 extreme_with_index<Reducer::Min, structured_min_dim>);
  define_pure<2>(library, {"max.dim", "", "max.dim_max"},
                 extreme_with_index<Reducer::Max, structured_max_dim>);
}

}  // namespace
}  // namespace ext::aten
