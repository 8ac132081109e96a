#include "aten/indexing/bags.h"

#include <c10/util/accumulate.h>
#include <c10/util/strides.h>

#include "aten/indexing/indices.h"
#include "aten/indexing/ranks.h"
#include "aten/support/results.h"

namespace ext::aten {

void combine_bags(Bags::Result result, const at::Tensor& out, const at::Tensor& table, int64_t dim,
                  const BagEntries& entries, c10::function_ref<Value(Work&, Value)> finish) {
  using enum Bags::Result;
  if (out.numel() == 0) {
    return;
  }
  const at::ScalarType type = real_type_for(table);
  const int64_t count = entries.picks.defined() ? entries.picks.numel() : table.size(dim);
  Work work(out, c10::contiguous_strides(out.sizes()));
  if (table.numel() == 0 || count == 0) {
    const double start = result == Sum    ? 0
                         : result == Prod ? 1
                         : result == Min  ? INFINITY
                                          : -INFINITY;
    work.submit(out, finish(work, work.cast_number(start, type)));
    return;
  }
  for (const auto& [given, dtype] : {std::pair(table, table.scalar_type()),
                                     {entries.picks, at::kLong},
                                     {entries.weights, type},
                                     {entries.begins, at::kLong},
                                     {entries.ends, at::kLong}}) {
    if (given.defined()) {
      const at::Tensor dense = given.resolve_neg().to(dtype).contiguous();
      work.add_dense(view_as(dense, dense.sizes(), {}));
    } else {
      work.leave_array_out();
    }
  }
  const int64_t bags = out.size(dim);
  const int64_t batch =
      (entries.begins.defined() ? entries.begins.numel() : count / entries.picks.size(0)) / bags;
  work.become(Bags{result, batch, c10::multiply_integers(out.sizes().slice(0, dim)) / batch,
                   table.size(dim), c10::multiply_integers(out.sizes().slice(dim + 1)), bags,
                   count});
  work.submit(out, finish(work, work.sums()));
}

void row_products(const at::Tensor& out, const at::Tensor& a, const at::Tensor& picks_of_a,
                  const at::Tensor& b, const at::Tensor& picks_of_b) {
  if (a.numel() == 0 || b.numel() == 0) {
    out.zero_();
    return;
  }
  const std::array sizes{out.numel(), a.size(1)};
  Work work(out, sizes, {2, 1});
  const Value first = work.read(picks_of_a.unsqueeze(1), at::kLong);
  const Value second = work.read(picks_of_b.unsqueeze(1), at::kLong);
  const Value x = widen(take_along(work, a, sizes, 0, first));
  const Value term = x * widen(take_along(work, b, sizes, 0, second));
  work.submit(out, work.reduce(Reducer::Sum, where((first | second) < 0, constant(term, 0), term),
                               DimMask().set(1)));
}

at::Tensor bag_sizes(const at::Tensor& owners, int64_t bags) {
  at::Tensor sizes = create_result({bags}, {}, at::kLong, owners.device()).zero_();
  if (bags > 0 && owners.numel() > 0) {
    Work work(owners);
    work.scatter({view_as(sizes, {}, {}), work.read(owners, at::kLong), bags - 1, DimMask().set()},
                 work.integer(1), Reducer::Sum);
    work.submit();
  }
  return sizes;
}

at::Tensor bounds_passed(const at::Tensor& bounds, int64_t count) {
  return bag_sizes(bounds, count).cumsum(0);
}

BagEntries sorted_into_bags(const at::Tensor& owners, int64_t bags) {
  const at::Tensor keys = create_result(
      owners.sizes(), {}, bags < UINT32_MAX ? at::kUInt32 : at::kUInt64, owners.device());
  Work work(keys);
  work.submit(keys, minimum(cast(work.read(owners, at::kLong), DType::UInt64),
                            work.constant(DType::UInt64, bags)));
  const at::Tensor sizes = bag_sizes(owners, bags);
  const at::Tensor ends = sizes.cumsum(0);
  return {
      positions_by_rank(keys, 0, /*descending=*/false, 0, keys.numel()), {}, ends.sub(sizes), ends};
}

}  // namespace ext::aten
