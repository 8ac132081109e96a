// Operators on where a sparse tensor's entries are: coalescing, compressing and checking them.
#include <ATen/TensorOperators.h>
#include <ATen/native/DispatchStub.h>
#include <ATen/ops/_convert_indices_from_coo_to_csr_meta.h>
#include <ATen/ops/_convert_indices_from_csr_to_coo_meta.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <c10/util/accumulate.h>

#include "aten/indexing/bags.h"
#include "aten/indexing/ranks.h"
#include "aten/sparse/entries.h"
#include "aten/support/boxed.h"

namespace at::native {

// PyTorch exports it, and ships no header for it.
using flatten_indices_fn = Tensor (*)(const Tensor&, IntArrayRef);
DECLARE_DISPATCH(flatten_indices_fn, flatten_indices_stub)

}  // namespace at::native

namespace ext::aten {
namespace {

// It waits for the count of entries that are left.
void coalesce(Outputs& outputs, const at::Tensor& self) {
  const int64_t count = self._nnz();
  if (self.is_coalesced() || count < 2) {
    outputs[0] = self.is_coalesced() ? self : self.clone()._coalesced_(true);
    return;
  }
  const bool is_small =
      c10::multiply_integers(self.sizes().slice(0, self.sparse_dim())) <= UINT32_MAX;
  const at::Tensor keys =
      positions_of(self._indices(), self.sizes()).to(is_small ? at::kUInt32 : at::kLong);
  const at::Tensor order = positions_by_rank(keys, 0, /*descending=*/false, 0, count);
  const at::Tensor sorted = keys.index_select(0, order);
  const at::Tensor edge = sorted.new_ones({1}, at::TensorOptions(at::kBool));
  const at::Tensor is_bound = at::cat({edge, sorted.slice(0, 1) != sorted.slice(0, 0, -1), edge});
  const at::Tensor bounds = is_bound.nonzero().view(-1);
  const at::Tensor begins = bounds.slice(0, 0, -1);
  const at::Tensor values = self._values();
  at::DimVector sizes(values.sizes());
  sizes[0] = begins.numel();
  const at::Tensor sums = values.new_empty(sizes);
  if (values.is_floating_point()) {
    combine_bags(Bags::Result::Sum, sums, values, 0, {order, {}, begins, bounds.slice(0, 1)});
  } else {
    sums.zero_().index_add_(0, is_bound.slice(0, 0, -1).cumsum(0) - 1,
                            values.index_select(0, order));
  }
  outputs[0] =
      with_entries(self, self._indices().index_select(1, order.index_select(0, begins)), sums,
                   /*is_coalesced=*/true);
}

void compress_indices(Outputs& outputs, const at::Tensor& rows, int64_t size, bool as_int32) {
  Inferred<at::meta::structured__convert_indices_from_coo_to_csr>(outputs).meta(rows, size,
                                                                                as_int32);
  outputs[0].copy_(bounds_passed(rows.reshape(-1) + 1, size + 1));
}

// The row of each entry, as [matrices, entries].
at::Tensor expanded_rows(const at::Tensor& bounds, int64_t entries) {
  const at::Tensor each = bounds.reshape({-1, bounds.size(-1)});
  const int64_t matrices = each.size(0);
  const at::Tensor matrix = at::arange(matrices, bounds.options().dtype(at::kLong)).unsqueeze(1);
  return bounds_passed((each.slice(1, 1) + matrix * entries).view(-1), matrices * entries)
             .view({matrices, entries}) -
         matrix * (each.size(1) - 1);
}

void expand_indices(Outputs& outputs, const at::Tensor& bounds, const at::Tensor& columns,
                    bool as_int32, bool transposes) {
  Inferred<at::meta::structured__convert_indices_from_csr_to_coo>(outputs).meta(
      bounds, columns, as_int32, transposes);
  if (columns.numel() == 0) {
    return;
  }
  const int64_t batch = columns.dim() - 1;
  const auto part = [&](int64_t dim) { return outputs[0][dim].view(columns.sizes()); };
  for (int64_t dim = 0; dim < batch; ++dim) {
    Work work(part(dim));
    work.submit(part(dim), work.coordinate(dim));
  }
  part(batch + (transposes ? 1 : 0))
      .copy_(expanded_rows(bounds, columns.size(-1)).view(columns.sizes()));
  part(batch + (transposes ? 0 : 1)).copy_(columns);
}

// The caller asked for a check, so this waits.
void validate_compressed(Outputs&, bool is_by_rows, const at::Tensor& bounds,
                         const at::Tensor& plain, int64_t, int64_t size, int64_t entries) {
  const char* name = is_by_rows ? "crow_indices" : "ccol_indices";
  const char* other = is_by_rows ? "col_indices" : "row_indices";
  const char* limit = is_by_rows ? "ncols" : "nrows";
  const auto holds = [](const at::Tensor& condition) { return condition.all().item<bool>(); };
  TORCH_CHECK(holds((plain >= 0) & (plain < size)), "`0 <= ", other, " < ", limit,
              "` is not satisfied.");
  TORCH_CHECK(holds(bounds.select(-1, 0) == 0), "`", name, "[..., 0] == 0` is not satisfied.");
  TORCH_CHECK(holds(bounds.select(-1, -1) == entries), "`", name,
              "[..., -1] == nnz` is not satisfied.");
  const at::Tensor lengths = bounds.diff();
  TORCH_CHECK(holds((lengths >= 0) & (lengths <= size)), "`0 <= ", name, "[..., 1:] - ", name,
              "[..., :-1] <= ", limit, "` is not satisfied.");
  TORCH_CHECK(plain.numel() == 0 || holds((plain.reshape({-1, entries}).diff() > 0) |
                                          (expanded_rows(bounds, entries).diff() > 0)),
              "`", other, "[..., ", name, "[..., i - 1]:", name, "[..., i]] for all i = 1, ..., ",
              is_by_rows ? "nrows" : "ncols",
              " are sorted and distinct along the last dimension values` is not satisfied.");
}

TORCH_LIBRARY_IMPL(aten, SparsePrivateUse1, library) {
  define(library, {"_coalesce"}, boxed(coalesce));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  const auto forward = [](const std::string& name) { return Overloads{name, "", name + ".out"}; };
  define(library, forward("_convert_indices_from_coo_to_csr"), boxed(compress_indices));
  define(library, forward("_convert_indices_from_csr_to_coo"), boxed(expand_indices));
  define(library, {"_validate_compressed_sparse_indices"}, boxed(validate_compressed));
  at::native::flatten_indices_stub.set_privateuse1_dispatch_ptr(positions_of);
}

}  // namespace
}  // namespace ext::aten
