// Running results, and the operators that place elements by a running count.
#include <ATen/core/Tensor.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cumprod_meta.h>
#include <ATen/ops/cumsum_meta.h>
#include <ATen/ops/repeat_interleave.h>

#include "aten/reductions/reducing.h"
#include "aten/support/boxed.h"

namespace ext::aten {
namespace {

using namespace at::meta;

void scan(Reducer reducer, const at::Tensor& self, int64_t dim, const at::Tensor& out) {
  Work work(self);
  write_result(
      work, out,
      work.scan(reducer, work.read(self, out.scalar_type()), at::maybe_wrap_dim(dim, self.dim()))
          .value);
  work.submit();
}

template <Reducer kReducer, class Meta>
void cumulative(Outputs& outputs, const at::Tensor& self, int64_t dim,
                std::optional<at::ScalarType> type) {
  Inferred<Meta>(outputs).meta(self, dim, type);
  if (self.numel() > 0 && self.dim() > 0) {
    check_dtype(kReducer == Reducer::Sum ? "cumsum" : "cumprod", Dtypes::Numbers,
                outputs[0].scalar_type());
    scan(kReducer, self, dim, outputs[0]);
  } else {
    outputs[0].copy_(self);
  }
}

template <Reducer kReducer>
void cumulative_extreme(Outputs&, const at::Tensor& self, const at::Tensor& values,
                        const at::Tensor& indices, int64_t dim) {
  check_dtype(kReducer == Reducer::Min ? "cummin" : "cummax", Dtypes::Real, self.scalar_type());
  Work work(self);
  const auto [value, index] = work.scan(kReducer, work.read(self),
                                        at::maybe_wrap_dim(dim, self.dim()), /*with_index=*/true);
  write_result(work, values, value);
  write_result(work, indices, index);
  work.submit();
}

void logcumsumexp(Outputs& outputs, const at::Tensor& self, int64_t dim) {
  dim = at::maybe_wrap_dim(dim, self.dim());
  const at::Tensor& out = outputs.prepare(0, self.sizes(), {}, self.options());
  check_dtype("logcumsumexp", Dtypes::Inexact, self.scalar_type());
  if (!self.is_complex() || self.dim() == 0) {
    self.dim() == 0 ? void(out.copy_(self)) : scan(Reducer::LogSumExp, self, dim, out);
    return;
  }
  // No reducer takes complex logarithms, so each pass doubles the stretch that an element covers.
  const at::Tensor totals = self.to(at::kComplexDouble, /*non_blocking=*/false, /*copy=*/true);
  for (int64_t covered = 1, size = self.size(dim); covered < size; covered *= 2) {
    const at::Tensor later = totals.narrow(dim, covered, size - covered);
    later.copy_(totals.narrow(dim, 0, size - covered).logaddexp(later));
  }
  out.copy_(totals);
}

// Marks where each run of repeats ends, and counts the marks.
void repeat_interleave(Outputs& outputs, const at::Tensor& repeats, std::optional<int64_t> size) {
  TORCH_CHECK(repeats.dim() == 1, "repeat_interleave only accept 1D vector as repeat");
  TORCH_CHECK(repeats.scalar_type() == at::kLong || repeats.scalar_type() == at::kInt,
              "repeats has to be Long or Int tensor");
  if (repeats.numel() == 0) {
    outputs.prepare(0, {0}, {}, repeats.options());
    return;
  }
  const at::Tensor ends = repeats.cumsum(0, at::kLong);
  Work check(repeats);
  raise_if(check.read(repeats) < 0, "repeats can not be negative");
  if (size) {
    raise_if(check.read(ends[-1]) != check.integer(*size),
             "repeat_interleave(): output_size is not the sum of the repeats");
  }
  check.submit();
  const int64_t total = size ? *size : ends[-1].item<int64_t>();
  const at::Tensor marks = outputs.prepare(0, {total}, {}, repeats.options()).zero_();
  if (total > 0) {
    Work work(ends);
    work.scatter({view_as(marks, {}, {}), work.read(ends), total - 1, DimMask().set()},
                 work.integer(1), Reducer::Sum);
    work.submit();
    scan(Reducer::Sum, marks, 0, marks);
  }
}

template <bool kUpper>
void triangle_indices(Outputs& outputs, int64_t rows, int64_t columns, int64_t offset,
                      std::optional<at::ScalarType> type, std::optional<at::Layout> layout,
                      std::optional<at::Device> device) {
  at::native::check_args(rows, columns, layout);
  const int64_t total = kUpper
                            ? rows * columns - at::native::get_tril_size(rows, columns, offset - 1)
                            : at::native::get_tril_size(rows, columns, offset);
  const at::TensorOptions options =
      at::TensorOptions(at::kLong).device(device.value_or(at::kPrivateUse1));
  const at::Tensor& out =
      outputs.prepare(0, {2, total}, {}, options.dtype(type.value_or(at::kLong)));
  if (total == 0) {
    return;
  }
  // Only the rows that hold something, of which there are no more than results.
  const int64_t first = kUpper ? 0 : std::max<int64_t>(0, -offset);
  const at::Tensor row =
      at::arange(first, kUpper ? std::min(rows, columns - offset) : rows, options);
  const at::Tensor boundary = row.add(kUpper ? offset : offset + 1).clamp_(0, columns);
  const at::Tensor lengths = kUpper ? boundary.neg().add_(columns) : boundary;
  const at::Tensor owner = at::repeat_interleave(lengths, std::optional(total));
  const at::Tensor ends = lengths.cumsum(0);
  out[0].copy_(owner.add(first));
  out[1].copy_(at::arange(total, options)
                   .sub_((kUpper ? ends.sub(columns) : ends.sub(lengths)).index_select(0, owner)));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, forms_of("cumsum"), boxed(cumulative<Reducer::Sum, structured_cumsum>));
  define(library, forms_of("cumprod"), boxed(cumulative<Reducer::Prod, structured_cumprod>));
  define(library, {"_cummin_helper"}, boxed(cumulative_extreme<Reducer::Min>));
  define(library, {"_cummax_helper"}, boxed(cumulative_extreme<Reducer::Max>));
  define(library, {"_logcumsumexp", "", "_logcumsumexp.out"}, boxed(logcumsumexp));
  define(library, {"repeat_interleave.Tensor"}, boxed(repeat_interleave));
  define(library, {"tril_indices"}, boxed(triangle_indices<false>));
  define(library, {"triu_indices"}, boxed(triangle_indices<true>));
}

}  // namespace
}  // namespace ext::aten
