// Embeddings that are combined in bags, and their gradients.
#include <ATen/TensorOperators.h>
#include <ATen/TensorUtils.h>
#include <ATen/ops/cat.h>

#include "aten/indexing/bags.h"
#include "aten/indexing/indices.h"
#include "aten/support/boxed.h"
#include "aten/support/devices.h"
#include "aten/support/results.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

enum BagMode { kBagSum, kBagMean, kBagMax };
using BagResults = std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor>;

void check_bags(const at::Tensor& weight, const at::Tensor& indices, const at::Tensor& offsets,
                int64_t mode, const at::Tensor& factors, bool has_last_offset) {
  check_on_one_device({weight, indices, offsets, factors});
  TORCH_CHECK(indices.dim() == 1 || indices.dim() == 2,
              "input has to be a 1D or 2D Tensor, but got Tensor of dimension ", indices.dim());
  TORCH_CHECK(offsets.dim() == 1, "offsets has to be a 1D Tensor, but got Tensor of dimension ",
              offsets.dim());
  TORCH_CHECK(weight.dim() == 2, "weight has to be a 2D Tensor, but got Tensor of dimension ",
              weight.dim());
  TORCH_CHECK(mode >= kBagSum && mode <= kBagMax, "embedding_bag: there is no mode ", mode);
  at::checkScalarTypes("embedding_bag", {indices, "indices", 1}, {at::kLong, at::kInt});
  at::checkScalarTypes("embedding_bag", {offsets, "offsets", 1}, {at::kLong, at::kInt});
  const at::TensorArg table(weight, "weight", 1);
  at::checkScalarTypes("embedding_bag", table, {at::kHalf, at::kBFloat16, at::kFloat, at::kDouble});
  if (factors.defined()) {
    TORCH_CHECK(mode == kBagSum,
                "embedding_bag: per_sample_weights only supported with mode='sum'");
    at::checkSameType("embedding_bag", table, {factors, "per_sample_weights", 1});
    TORCH_CHECK(factors.dim() == 1 && factors.numel() == indices.numel(),
                "embedding_bag: there must be one of per_sample_weights for each index");
  }
  TORCH_CHECK(!has_last_offset || offsets.size(0) >= 1,
              "include_last_offset: number of offset should be at least 1");
}

// The rows to read, with -1 for padding.
at::Tensor checked_picks(const at::Tensor& indices, int64_t rows, int64_t padding) {
  at::Tensor picks = create_result({indices.numel()}, {}, at::kLong, indices.device());
  if (picks.numel() > 0) {
    Work work(picks);
    const Value index = work.read(indices.reshape(-1), at::kLong);
    Displacement(work, "embedding_bag", engine::Fault::Runtime, /*wraps=*/false)
        .add(index, rows, 1);
    work.submit(picks, padding < 0 ? index : where(index == work.integer(padding), -1, index));
  }
  return picks;
}

// Each bag begins at its offset. The last ends with the indices, unless `ends_at_offset`.
BagEntries checked_bounds(const at::Tensor& offsets, int64_t bags, int64_t count,
                          bool ends_at_offset) {
  const at::Tensor last = ends_at_offset ? offsets.slice(0, bags) : offsets.new_full({1}, count);
  const at::Tensor bounds = at::cat({offsets.slice(0, 0, bags), last}).to(at::kLong);
  const at::Tensor begins = create_result({bags}, {}, at::kLong, offsets.device());
  const at::Tensor ends = bounds.slice(0, 1);
  Work work(begins);
  const Value begin = work.read(bounds.slice(0, 0, bags));
  const Value end = work.read(ends);
  raise_if((work.coordinate(0) == 0) & (begin != 0),
           "offsets[0] has to be 0, i.e., the first sequence in the mini-batch has to start from "
           "position 0.");
  raise_if((begin > end) | (end > work.integer(count)),
           "embedding_bag: offsets must not descend, nor be greater than the input's length");
  work.submit(begins, begin);
  return {{}, {}, begins, ends};
}

at::Tensor owners_of(const at::Tensor& begins, int64_t count) {
  return bounds_passed(begins.slice(0, 1), count);
}

// The row of the first entry in each bag that has the bag's result, column by column.
at::Tensor rows_of_maxima(const at::Tensor& out, const at::Tensor& weight, const at::Tensor& picks,
                          const at::Tensor& owners) {
  const int64_t count = picks.numel();
  const int64_t width = out.size(1);
  at::Tensor first = picks.new_full(out.sizes(), count);
  if (count == 0 || out.numel() == 0) {
    return first.zero_();
  }
  const std::array sizes{count, width};
  Work work(out, sizes, {width, 1});
  const Value row = work.read(picks.unsqueeze(1));
  const Value bag = work.read(owners.unsqueeze(1));
  const Value best = take_along(work, out, sizes, 0, bag);
  const Value is_best =
      (row >= 0) & ((take_along(work, weight, sizes, 0, row) == best) | is_nan(best));
  work.scatter({view_as(first, sizes, {0, 1}), bag * work.integer(width), (out.size(0) - 1) * width,
                DimMask().set(0), /*is_shared=*/true},
               where(is_best, work.coordinate(0), work.integer(count)), Reducer::Min);
  work.submit();
  Work lookup(first);
  lookup.submit(first, lookup.gather(view_as(picks, {}, {}), lookup.read(first), count - 1));
  return first;
}

template <bool kForGradient>
BagResults embedding_bag(const at::Tensor& weight, const at::Tensor& indices,
                         const at::Tensor& offsets, bool, int64_t mode, bool,
                         const std::optional<at::Tensor>& given_factors, bool has_last_offset,
                         int64_t padding) {
  const at::Tensor factors = given_factors.value_or(at::Tensor());
  check_bags(weight, indices, offsets, mode, factors, has_last_offset);
  const int64_t count = indices.numel();
  const int64_t bags = offsets.size(0) - (has_last_offset ? 1 : 0);
  // CPU's quick loop heeds the last offset, and for sums leaves the owners to the gradient.
  const bool is_quick = mode != kBagMax && padding < 0 && weight.scalar_type() != at::kDouble &&
                        weight.stride(1) == 1 && (!factors.defined() || factors.stride(0) == 1);
  BagEntries entries = checked_bounds(offsets, bags, count, has_last_offset && is_quick);
  entries.picks = checked_picks(indices, weight.size(0), padding);
  entries.weights = factors;
  const at::Tensor owners = owners_of(entries.begins, mode == kBagSum && is_quick ? 0 : count);
  const at::Tensor sizes = mode == kBagSum
                               ? owners.new_zeros({kForGradient ? bags : offsets.size(0)})
                           : padding < 0 ? entries.ends - entries.begins
                                         : bag_sizes(owners.where(entries.picks >= 0, -1), bags);
  const at::Tensor out =
      create_result({bags, weight.size(1)}, {}, weight.scalar_type(), weight.device());
  const at::Tensor divisors =
      mode == kBagSum ? at::Tensor() : sizes.to(real_type_for(weight)).unsqueeze(1);
  combine_bags(mode == kBagMax ? Bags::Result::FirstMax : Bags::Result::Sum, out, weight, 0,
               entries, [&](Work& work, Value x) {
                 if (mode == kBagSum) {
                   return x;
                 }
                 const Value size = work.read(divisors);
                 return where(size == 0, 0, mode == kBagMean ? x / size : x);
               });
  const at::Tensor rows =
      mode == kBagMax ? rows_of_maxima(out, weight, entries.picks, owners) : sizes.clone();
  const at::ScalarType type = at::promoteTypes(indices.scalar_type(), offsets.scalar_type());
  return {out, owners.to(type), sizes.to(type), rows.to(type)};
}

void embedding_bag_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& indices,
                            const at::Tensor& owners, const at::Tensor& sizes,
                            const at::Tensor& rows_of_maxima, int64_t rows, bool divides_by_count,
                            int64_t mode, const std::optional<at::Tensor>& factors,
                            int64_t padding) {
  check_dtype("embedding_bag", Dtypes::Floating, gradient.scalar_type());
  const at::Tensor& out = outputs.prepare(0, {rows, gradient.size(1)}, {}, gradient.options());
  if (mode == kBagMax) {
    out.zero_().scatter_add_(0, rows_of_maxima.to(at::kLong),
                             gradient.where(sizes.unsqueeze(1) > 0, 0));
    return;
  }
  const at::Tensor flat = indices.reshape(-1);
  BagEntries entries = sorted_into_bags(padding < 0 ? flat : flat.where(flat != padding, -1), rows);
  if (factors) {
    entries.weights = factors->index_select(0, entries.picks);
  }
  entries.picks = owners.index_select(0, entries.picks);
  const at::ScalarType type = real_type_for(gradient);
  const at::Tensor counts = divides_by_count
                                ? (entries.ends - entries.begins).clamp_min(1).to(type).unsqueeze(1)
                                : at::Tensor();
  combine_bags(Bags::Result::Sum, out,
               mode == kBagMean ? gradient.to(type) / sizes.clamp_min(1).unsqueeze(1) : gradient, 0,
               entries,
               [&](Work& work, Value x) { return divides_by_count ? x / work.read(counts) : x; });
}

void bag_factors_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& weight,
                          const at::Tensor& indices, const at::Tensor& offsets,
                          const at::Tensor& known_owners, int64_t mode, int64_t padding) {
  TORCH_CHECK(mode == kBagSum,
              "embedding_bag_backward: per_sample_weights only supported for mode='sum'");
  const int64_t count = indices.numel();
  const at::Tensor owners =
      known_owners.numel() == count ? known_owners : owners_of(offsets, count);
  row_products(outputs.prepare(0, {count}, {}, gradient.options()), gradient, owners, weight,
               checked_picks(indices, weight.size(0), padding));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_embedding_bag"}, embedding_bag<true>);
  define(library, {"_embedding_bag_forward_only"}, embedding_bag<false>);
  define(library, {"_embedding_bag_backward"}, SharedWithCpu());
  define(library, {"_embedding_bag_dense_backward"}, boxed(embedding_bag_backward));
  define(library, {"_embedding_bag_per_sample_weights_backward"}, boxed(bag_factors_backward));
}

}  // namespace
}  // namespace ext::aten
