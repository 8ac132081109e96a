// Sorting, and the operators that pick elements by their rank. Among equals the order is kept.
#include <ATen/core/Tensor.h>
#include <ATen/native/ReduceOpsUtils.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/sort_meta.h>
#include <ATen/ops/topk_meta.h>
#include <ATen/ops/where.h>

#include "aten/indexing/indices.h"
#include "aten/indexing/ranks.h"
#include "aten/reductions/reducing.h"
#include "aten/support/boxed.h"
#include "aten/support/shapes.h"

namespace ext::aten {
namespace {

using namespace at::meta;

// The outputs may lack the dimension where the positions have only one along it.
void write_picked(Outputs& outputs, const at::Tensor& rows, int64_t dim,
                  const at::Tensor& positions) {
  if (positions.numel() == 0) {
    return;
  }
  const auto like_positions = [&](const at::Tensor& out) {
    return out.dim() < positions.dim() ? out.unsqueeze(dim) : out;
  };
  const at::Tensor values = like_positions(outputs[0]);
  Work work(values);
  const Value position = work.read(positions);
  write_result(work, values, take_along(work, rows, positions.sizes(), dim, position));
  write_result(work, like_positions(outputs[1]), position);
  work.submit();
}

void write_ranks(Outputs& outputs, const at::Tensor& self, int64_t dim, bool descending,
                 int64_t first, int64_t count) {
  const at::Tensor rows = at_least_1d(self);
  write_picked(outputs, rows, dim, positions_by_rank(rows, dim, descending, first, count));
}

void sort(Outputs& outputs, const at::Tensor& self, std::optional<bool> stable, int64_t dim,
          bool descending) {
  Inferred<structured_sort_stable>(outputs).meta(self, stable, dim, descending);
  check_dtype("sort", Dtypes::Real, self.scalar_type());
  dim = at::maybe_wrap_dim(dim, self.dim());
  write_ranks(outputs, self, dim, descending, 0, self.dim() == 0 ? 1 : self.size(dim));
}

void topk(Outputs& outputs, const at::Tensor& self, int64_t k, int64_t dim, bool largest,
          bool sorted) {
  Inferred<structured_topk>(outputs).meta(self, k, dim, largest, sorted);
  check_dtype("topk", Dtypes::NoBool, self.scalar_type());
  write_ranks(outputs, self, at::maybe_wrap_dim(dim, self.dim()), largest, 0,
              self.dim() == 0 ? 1 : k);
}

// Prepares a value and an index for each row. Returns the dimension, and the rows' length.
std::pair<int64_t, int64_t> prepare_picks(Outputs& outputs, const char* op, Dtypes accepted,
                                          const at::Tensor& self, int64_t dim, bool keepdim) {
  dim = at::maybe_wrap_dim(dim, self.dim());
  at::native::zero_numel_check_dims(self, dim, op);
  check_dtype(op, accepted, self.scalar_type());
  const at::DimVector sizes = at::meta::get_reduction_shape(self, dim, keepdim);
  outputs.prepare(0, sizes, {}, self.options());
  outputs.prepare(1, sizes, {}, self.options().dtype(at::kLong));
  return {dim, self.dim() == 0 ? 1 : self.size(dim)};
}

void kthvalue(Outputs& outputs, const at::Tensor& self, int64_t k, int64_t dimension,
              bool keepdim) {
  if (outputs[0].defined()) {
    at::assert_no_overlap(self, outputs[0]);
  }
  const auto [dim, length] =
      prepare_picks(outputs, "kthvalue()", Dtypes::NoBool, self, dimension, keepdim);
  TORCH_CHECK(k >= 1 && k <= length, "kthvalue(): selected number k out of range for dimension ",
              dim);

  write_ranks(outputs, self, dim, /*descending=*/false, k - 1, 1);
}

template <bool kIgnoreNan>
void median(Outputs& outputs, const at::Tensor& self, int64_t dimension, bool keepdim) {
  const auto [dim, length] =
      prepare_picks(outputs, "median()", Dtypes::NoBool, self, dimension, keepdim);
  const at::Tensor rows = at_least_1d(self);
  const int64_t middle = (length - 1) / 2;
  if (!self.is_floating_point() || self.numel() == 0) {
    write_ranks(outputs, rows, dim, /*descending=*/false, middle, 1);
  } else if (kIgnoreNan) {
    const at::Tensor rank = rows.eq(rows).sum(dim, /*keepdim=*/true).sub_(1).div_(2, "trunc");
    write_picked(
        outputs, rows, dim,
        positions_by_rank(rows, dim, /*descending=*/false, 0, middle + 1).gather(dim, rank));
  } else {
    const auto [has_nan, first_nan] = rows.isnan().max(dim, /*keepdim=*/true);
    write_picked(outputs, rows, dim,
                 at::where(has_nan, first_nan,
                           positions_by_rank(rows, dim, /*descending=*/false, middle, 1)));
  }
}

template <bool kIgnoreNan>
void median_of_all(Outputs& outputs, const at::Tensor& self) {
  if (self.numel() == 0) {
    outputs[0] = self.new_full({}, NAN, at::TensorOptions(at::kFloat)).to(self.scalar_type());
  } else {
    median<kIgnoreNan>(outputs, self.reshape(-1), 0, /*keepdim=*/false);
  }
}

// The smallest of the commonest values, and where it stands last.
void mode(Outputs& outputs, const at::Tensor& self, int64_t dimension, bool keepdim) {
  const auto [dim, length] =
      prepare_picks(outputs, "mode()", Dtypes::Real, self, dimension, keepdim);
  if (self.numel() == 0) {
    return;
  }
  const at::Tensor rows = at_least_1d(self);
  const auto [sorted, positions] = rows.sort(/*stable=*/std::optional(true), dim);
  const at::Tensor rank = along(at::arange(length, positions.options()), dim, rows.dim());
  const at::Tensor run_start = std::get<0>(rank.mul(sorted.ne(sorted.roll(1, dim))).cummax(dim));
  write_picked(outputs, rows, dim,
               positions.gather(dim, rank.sub(run_start).argmax(dim, /*keepdim=*/true)));
}

// The runs of equal rows in a matrix. `order`, if any, is where each row stood before a sort.
void group_rows(Outputs& outputs, const at::Tensor& rows, const at::Tensor& order,
                bool with_inverse, bool with_counts) {
  const int64_t count = rows.size(0);
  const at::TensorOptions indices = rows.options().dtype(at::kLong);
  const at::Tensor is_first = rows.new_ones({count}, at::TensorOptions(at::kBool));
  const at::Tensor differs = rows.slice(0, 1).ne(rows.slice(0, 0, -1));
  is_first.slice(0, 1).copy_(rows.size(1) == 1 ? differs.squeeze(1) : differs.any(1));
  const at::Tensor starts = is_first.nonzero().squeeze(1);
  outputs[0] = rows.index_select(0, starts);
  const at::Tensor& inverse = outputs.prepare(1, {with_inverse ? count : 0}, {}, indices);
  if (inverse.numel() > 0) {
    const at::Tensor groups = is_first.cumsum(0);
    Work work(groups);
    const Value group = work.read(groups) - 1;
    order.defined() ? scatter_distinct(work, inverse, work.read(order), group)
                    : work.submit(inverse, group);
  }
  const at::Tensor& counts = outputs.prepare(2, {with_counts ? starts.numel() : 0}, {}, indices);
  if (counts.numel() > 0) {
    counts.fill_(count).slice(0, 0, -1).copy_(starts.slice(0, 1));
    counts.sub_(starts);
  }
}

void unique_elements(Outputs& outputs, const at::Tensor& self, bool consecutive, bool with_inverse,
                     bool with_counts) {
  check_dtype("unique", Dtypes::Real, self.scalar_type());
  const at::Tensor flat = self.reshape(-1);
  const auto [elements, order] = consecutive ? std::tuple(flat, at::Tensor()) : flat.sort();
  group_rows(outputs, elements.unsqueeze(1), order, with_inverse, with_counts);
  outputs[0] = outputs[0].squeeze(1);
  outputs[1] = with_inverse ? outputs[1].view(self.sizes()) : outputs[1];
}

// Stable sorts from the last column to the first give it.
at::Tensor order_by_columns(const at::Tensor& rows, int64_t columns) {
  at::Tensor order;
  for (int64_t column = columns - 1; column >= 0; --column) {
    const at::Tensor keys = rows.select(1, column);
    const at::Tensor step = positions_by_rank(order.defined() ? keys.index_select(0, order) : keys,
                                              0, /*descending=*/false, 0, rows.size(0));
    order = order.defined() ? order.index_select(0, step) : step;
  }
  return order;
}

// The first few columns mostly settle it: all rows that tie in them are then equal throughout.
at::Tensor lexicographic_order(const at::Tensor& rows) {
  constexpr int64_t kGrowth = 4;
  for (int64_t columns = kGrowth; kGrowth * columns <= rows.size(1); columns *= kGrowth) {
    at::Tensor order = order_by_columns(rows, columns);
    const auto differs_from_next = [&](const at::Tensor& part) {
      const at::Tensor sorted = part.index_select(0, order);
      const at::Tensor upper = sorted.slice(0, 0, -1);
      const at::Tensor lower = sorted.slice(0, 1);
      // A sort takes NaN for equal.
      return upper.ne(lower).logical_and(upper.eq(upper).logical_or(lower.eq(lower))).any(1);
    };
    if (differs_from_next(rows.slice(1, 0, columns)).equal(differs_from_next(rows))) {
      return order;
    }
  }
  return order_by_columns(rows, rows.size(1));
}

void unique_slices(Outputs& outputs, const at::Tensor& self, int64_t dim, bool consecutive) {
  check_dtype("unique_dim", Dtypes::Real, self.scalar_type());
  const auto empty_dims = std::ranges::count(self.sizes(), 0);
  const int64_t count = self.size(dim);
  TORCH_CHECK(count > 0 || empty_dims == 1,
              "Number of zero sized dimensions is more than one, so unique cannot be applied ");
  TORCH_CHECK(
      count == 0 || empty_dims == 0,
      "There are 0 sized dimensions, and they aren't selected, so unique cannot be applied");
  if (count == 0) {
    outputs.prepare(0, self.sizes(), {}, self.options());
    outputs.prepare(1, {0}, {}, self.options().dtype(at::kLong));
    outputs.prepare(2, {0}, {}, self.options().dtype(at::kLong));
    return;
  }
  const at::Tensor slices = self.movedim(dim, 0);
  const at::Tensor rows = slices.reshape({count, -1});
  const at::Tensor order = consecutive ? at::Tensor() : lexicographic_order(rows);
  group_rows(outputs, consecutive ? rows : rows.index_select(0, order), order, true, true);
  at::DimVector sizes(slices.sizes());
  sizes[0] = -1;
  outputs[0] = outputs[0].view(sizes).movedim(0, dim);
}

void unique_consecutive(Outputs& outputs, const at::Tensor& self, bool with_inverse,
                        bool with_counts, std::optional<int64_t> dim) {
  !dim || (dim == 0 && self.dim() == 1)
      ? unique_elements(outputs, self, /*consecutive=*/true, with_inverse, with_counts)
      : unique_slices(outputs, self, *dim, /*consecutive=*/true);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_pure(library, {"sort.stable", "", "sort.values_stable"}, boxed(sort));
  define_pure(library, {"topk", "", "topk.values"}, boxed(topk));
  define_pure(library, {"kthvalue", "", "kthvalue.values"}, boxed(kthvalue));
  define_pure(library, {"median.dim", "", "median.dim_values"}, boxed(median<false>));
  define(library, {"nanmedian.dim", "", "nanmedian.dim_values"}, boxed(median<true>));
  define_pure(library, {"median"}, boxed(median_of_all<false>));
  define(library, {"nanmedian"}, boxed(median_of_all<true>));
  define(library, {"mode", "", "mode.values"}, boxed(mode));
  define(library, {"_unique"},
         boxed(+[](Outputs& outputs, const at::Tensor& self, bool, bool with_inverse) {
           unique_elements(outputs, self, /*consecutive=*/false, with_inverse,
                           /*with_counts=*/false);
         }));
  define(library, {"_unique2"},
         boxed(+[](Outputs& outputs, const at::Tensor& self, bool, bool with_inverse,
                   bool with_counts) {
           unique_elements(outputs, self, /*consecutive=*/false, with_inverse, with_counts);
         }));
  define(library, {"unique_dim"}, boxed(+[](Outputs& outputs, const at::Tensor& self, int64_t dim) {
           unique_slices(outputs, self, dim, /*consecutive=*/false);
         }));
  define(library, {"unique_dim_consecutive"},
         boxed(+[](Outputs& outputs, const at::Tensor& self, int64_t dim) {
           unique_slices(outputs, self, dim, /*consecutive=*/true);
         }));
  define(library, {"unique_consecutive"}, boxed(unique_consecutive));
}

}  // namespace
}  // namespace ext::aten
