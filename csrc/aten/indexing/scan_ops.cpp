// Running results, and the operators that place elements by a running count.
#include <ATen/ExpandUtils.h>
#include <ATen/core/Tensor.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cumprod_meta.h>
#include <ATen/ops/cumsum_meta.h>
#include <ATen/ops/repeat_interleave.h>

#include "aten/indexing/indices.h"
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

// For each element of a mask, how many are set up to and including it, in row-major order.
class Ranks {
 public:
  explicit Ranks(const at::Tensor& mask)
      : mask_(mask.contiguous()),
        ranks_(mask_.view(-1)
                   .cumsum(0, mask.numel() <= INT32_MAX ? at::kInt : at::kLong)
                   .view(mask.sizes())) {}

  // Waits for the device.
  int64_t total() const { return ranks_.numel() == 0 ? 0 : ranks_.view(-1)[-1].item<int64_t>(); }
  const at::Tensor& mask() const { return mask_; }

  // Counts the set elements from 0, and is -1 at the others.
  Value place(Work& work) const {
    const Value rank = work.read(ranks_);
    return where(work.read(mask_), rank, constant(rank, 0)) - 1;
  }

  void compact(const at::Tensor& to, c10::function_ref<Value(Work&)> value) const {
    if (to.numel() > 0) {
      at::assert_no_internal_overlap(to);
      Work work(mask_);
      const Value row = place(work);
      scatter_distinct(work, to, row, value(work));
    }
  }

 private:
  at::Tensor mask_;
  at::Tensor ranks_;
};

void nonzero(Outputs& outputs, const at::Tensor& self) {
  TORCH_CHECK(!outputs[0].defined() || outputs[0].scalar_type() == at::kLong,
              "nonzero: Expected out tensor to have scalar type Long but got scalar type",
              outputs[0].scalar_type());
  const Ranks ranks(self.to(at::kBool));
  const int64_t total = ranks.total();
  const at::Tensor& out =
      outputs.prepare(0, {total, self.dim()}, {1, total}, self.options().dtype(at::kLong));
  // Where few are set, dividing their positions is cheaper than a pass for each dimension.
  if (self.dim() > 1 && total > 0 && total < self.numel() / 8) {
    const at::Tensor positions = out.new_empty({total});
    ranks.compact(positions, [](Work& work) { return work.position(); });
    Work work(positions);
    Value rest = work.read(positions);
    for (int64_t dim = self.dim() - 1; dim > 0; --dim) {
      const Value size = work.integer(self.size(dim));
      const Value above = rest / size;
      work.write(out.select(1, dim), rest - above * size);
      rest = above;
    }
    work.submit(out.select(1, 0), rest);
    return;
  }
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    ranks.compact(out.select(1, dim), [&](Work& work) { return work.coordinate(dim); });
  }
}

void nonzero_static(Outputs& outputs, const at::Tensor& self, int64_t size, int64_t filler) {
  TORCH_CHECK(size >= 0, "nonzero_static: 'size' must be a non-negative integer");
  const at::Tensor found = self.nonzero().slice(0, 0, size);
  const at::Tensor& out = outputs.prepare(0, {size, self.dim()}, {}, found.options());
  out.slice(0, 0, found.size(0)).copy_(found);
  out.slice(0, found.size(0)).fill_(filler);
}

void masked_select(Outputs& outputs, const at::Tensor& self, const at::Tensor& mask) {
  TORCH_CHECK(mask.scalar_type() == at::kBool, "masked_select: expected BoolTensor for mask");
  if (const at::Tensor& given = outputs[0]; given.defined()) {
    TORCH_CHECK(self.dtype() == given.dtype(),
                "masked_select(): self and result must have the same scalar type");
    at::assert_no_internal_overlap(given);
    at::assert_no_overlap(given, self);
    at::assert_no_overlap(given, mask);
  }
  const Ranks ranks(mask.expand(at::infer_size_dimvector(mask.sizes(), self.sizes())));
  ranks.compact(outputs.prepare(0, {ranks.total()}, {}, self.options()),
                [&](Work& work) { return work.read(self); });
}

void masked_scatter(Outputs&, const at::Tensor& self, const at::Tensor& mask,
                    const at::Tensor& source) {
  constexpr const char* kTooFew = "Number of elements of source < number of ones in mask";
  at::assert_no_internal_overlap(self);
  TORCH_CHECK(self.dtype() == source.dtype(),
              "masked_scatter: expected self and source to have same dtypes but got",
              self.scalar_type(), " and ", source.scalar_type());
  const at::Tensor expanded = mask.expand(self.sizes());
  TORCH_CHECK(mask.scalar_type() == at::kBool,
              "masked_scatter_ only supports boolean masks, but got mask with dtype ",
              mask.scalar_type());
  const Ranks ranks(expanded);
  if (source.numel() == 0) {
    TORCH_CHECK(ranks.total() == 0, kTooFew);
    return;
  }
  const at::Tensor elements = source.reshape(-1);
  Work work(self);
  const Value place = cast(ranks.place(work), DType::Int64);
  const Value is_left = place < work.integer(source.numel());
  raise_if(!is_left, kTooFew);
  const Value taken = take_along(work, elements, {1}, 0, place);
  work.submit(self, where(is_left & (place >= 0), taken, work.read(self)));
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
  define(library, {"nonzero", "", "nonzero.out"}, boxed(nonzero));
  define(library, {"nonzero_static", "", "nonzero_static.out"}, boxed(nonzero_static));
  define(library, {"masked_select", "", "masked_select.out"}, boxed(masked_select));
  define(library, {"", "masked_scatter_"}, boxed(masked_scatter));
  define(library, {"repeat_interleave.Tensor"}, boxed(repeat_interleave));
  define(library, {"tril_indices"}, boxed(triangle_indices<false>));
  define(library, {"triu_indices"}, boxed(triangle_indices<true>));
}

}  // namespace
}  // namespace ext::aten
