// Sums and products of a sparse tensor and another one, and masks.
#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/mul_native.h>
#include <ATen/ops/searchsorted.h>
#include <c10/util/accumulate.h>

#include "aten/sparse/entries.h"
#include "aten/support/boxed.h"
#include "aten/support/devices.h"

namespace ext::aten {
namespace {

at::Tensor scaled_values(const at::Tensor& coo, const at::Scalar& alpha, at::ScalarType type) {
  const at::Tensor values = coo._values().to(type);
  return alpha.equal(1) ? values : values * alpha;
}

void add_to_dense(const at::Tensor& out, const at::Tensor& dense, const at::Tensor& coo,
                  const at::Scalar& alpha, at::ScalarType type) {
  const at::Tensor sums = out.scalar_type() == type
                              ? out.resize_(dense.sizes()).copy_(dense)
                              : dense.to(type, /*non_blocking=*/false, /*copy=*/true);
  const at::Tensor values = scaled_values(coo, alpha, type);
  if (coo.sparse_dim() == 0) {
    sums.add_(values.sum(0, /*keepdim=*/false, type));
  } else if (values.numel() > 0) {
    sums.index_put_(index_list_of(coo), values, /*accumulate=*/true);
  }
  out.resize_(dense.sizes()).copy_(sums);
}

// The entries are joined. They are merged too where both were, or before they outgrow a dense
// tensor.
at::Tensor sum_of_sparse(const at::Tensor& a, const at::Tensor& b, const at::Scalar& alpha,
                         at::ScalarType type) {
  if (a._nnz() == 0 || b._nnz() == 0) {
    const at::Tensor& other = b._nnz() == 0 ? a : b;
    return with_entries(a, other._indices().clone(),
                        scaled_values(other, b._nnz() == 0 ? 1 : alpha, type).clone(),
                        other.is_coalesced());
  }
  TORCH_CHECK(a.sparse_dim() == b.sparse_dim(),
              "add: expected 'self' and 'other' to have same density, but 'self' has ",
              a.sparse_dim(), " sparse dimensions while 'other' has ", b.sparse_dim(),
              " sparse dimensions");
  const at::Tensor both =
      with_entries(a, at::cat({a._indices(), b._indices()}, 1),
                   at::cat({a._values().to(type), scaled_values(b, alpha, type)}),
                   /*is_coalesced=*/false);
  const bool is_crowded = both._nnz() > c10::multiply_integers(a.sizes().slice(0, a.sparse_dim()));
  return is_crowded || (a.is_coalesced() && b.is_coalesced()) ? both.coalesce() : both;
}

void assign(const at::Tensor& out, const at::Tensor& coo) {
  if (out.is_sparse()) {
    set_entries(out, coo, coo._indices(), coo._values(), coo.is_coalesced());
  } else {
    const at::Tensor compressed = coo.to_sparse(out.layout());
    out.resize_as_sparse_(compressed).copy_(compressed);
  }
}

void add_sparse(Outputs& outputs, const at::Tensor& self, const at::Tensor& other,
                const at::Scalar& alpha) {
  const at::Tensor& out = outputs[0];
  const auto is_dense = [](const at::Tensor& x) { return x.layout() == at::kStrided; };
  TORCH_CHECK(!self.is_sparse() || !is_dense(other),
              "add(sparse, dense) is not supported. Use add(dense, sparse) instead.");
  TORCH_CHECK(self.sizes() == other.sizes(),
              "add: expected 'self' and 'other' to have same size, but self has size ",
              self.sizes(), " while other has size ", other.sizes(),
              " (FYI: dense-sparse addition does not currently support broadcasting)");
  const at::ScalarType type = at::promoteTypes(self.scalar_type(), other.scalar_type());
  TORCH_CHECK(at::canCast(type, out.scalar_type()), "Can't convert result type ", type,
              " to output ", out.scalar_type(), " in add operation");
  if (is_dense(out) && is_dense(self)) {
    add_to_dense(out, self, as_coo(other), alpha, type);
  } else if (is_dense(out) && is_dense(other)) {
    add_to_dense(out, alpha.equal(1) ? other : other * alpha, as_coo(self), 1, type);
  } else if (out.layout() == self.layout() && out.layout() == other.layout()) {
    assign(out, sum_of_sparse(as_coo(self), as_coo(other), alpha, type));
  } else {
    refuse_layouts("add", {self, other, out});
  }
}

// Where a coalesced tensor has each of another's entries, and whether it has it at all.
std::pair<at::Tensor, at::Tensor> find_entries(const at::Tensor& within, const at::Tensor& sought) {
  const at::Tensor keys = positions_of(within._indices(), within.sizes());
  const at::Tensor wanted = positions_of(sought._indices(), sought.sizes());
  const at::Tensor places = at::searchsorted(keys, wanted).clamp_max(keys.numel() - 1);
  return {places, keys.index_select(0, places) == wanted};
}

at::Tensor& multiply_sparse(const at::Tensor& self, const at::Tensor& other, at::Tensor& out) {
  // With a dense factor, ATen's kernel only indexes it.
  if (!self.is_sparse() || !other.is_sparse()) {
    const at::Tensor& dense = self.is_sparse() ? other : self;
    check_on_one_device(
        {out, self.is_sparse() ? self : other, dense.dim() == 0 ? at::Tensor() : dense});
    return at::native::mul_out_sparse_cpu(self, other, out);
  }
  check_on_one_device({self, other, out});
  TORCH_CHECK_NOT_IMPLEMENTED(
      out.is_sparse() && self.sizes() == other.sizes() && self.sparse_dim() == other.sparse_dim(),
      "On the ext device, mul takes two sparse tensors only if they have "
      "the same sizes and sparse dimensions.");
  const at::Tensor a = self.coalesce();
  const at::Tensor b = other.coalesce();
  if (b._nnz() == 0) {
    set_entries(out, b, b._indices().clone(), b._values().clone(), /*is_coalesced=*/true);
    return out;
  }
  const auto [places, is_found] = find_entries(b, a);
  const at::Tensor shared = is_found.nonzero().view(-1);
  set_entries(out, a, a._indices().index_select(1, shared),
              a._values().index_select(0, shared) *
                  b._values().index_select(0, places.index_select(0, shared)),
              /*is_coalesced=*/true);
  return out;
}

at::Tensor values_under(const at::Tensor& mask, const at::Tensor& source) {
  const at::Tensor like = mask._values();
  if (source.is_sparse() && source.sparse_dim() == mask.sparse_dim() && source._nnz() > 0) {
    const at::Tensor merged = source.coalesce();
    const auto [places, is_found] = find_entries(merged, mask);
    at::DimVector sizes(like.dim(), 1);
    sizes[0] = like.size(0);
    return merged._values().index_select(0, places).masked_fill(is_found.logical_not().view(sizes),
                                                                0);
  }
  if (like.numel() == 0 || (source.layout() != at::kStrided && source._nnz() == 0)) {
    return like.new_zeros(like.sizes(), at::TensorOptions(source.scalar_type()));
  }
  const at::Tensor dense = source.to_dense();
  return mask.sparse_dim() == 0 ? dense.expand(like.sizes()).clone()
                                : dense.index(index_list_of(mask));
}

void sparse_mask(Outputs& outputs, const at::Tensor& self, const at::Tensor& mask) {
  TORCH_CHECK(mask.sizes() == self.sizes(),
              "sparse_mask(): operands have incompatible sizes; self has size ", self.sizes(),
              " but mask has size ", mask.sizes());
  if (!mask.is_sparse()) {
    refuse_layouts("sparse_mask", {self, mask});
  }
  outputs[0] =
      with_entries(mask, mask._indices().clone(), values_under(mask, self), mask.is_coalesced());
}

// The gradient of sparse_mask: each entry of `self`, as often as the mask has it, or at most once.
void project_mask(Outputs& outputs, const at::Tensor& self, const at::Tensor& mask,
                  bool counts_repeats) {
  const at::Tensor ones = mask._indices().new_ones(mask._values().sizes());
  const at::Tensor counts =
      values_under(self, with_entries(mask, mask._indices(), ones, mask.is_coalesced()));
  const at::Tensor values = counts_repeats ? self._values() * counts : self._values();
  outputs[0] = with_entries(self, self._indices().clone(), values.masked_fill(counts == 0, 0),
                            self.is_coalesced());
}

void sparse_sum_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                         at::IntArrayRef dims) {
  at::DimVector sizes(self.sizes());
  for (const int64_t dim : dims) {
    sizes[at::maybe_wrap_dim(dim, self.dim())] = 1;
  }
  outputs[0] = gradient.to_dense().reshape(sizes).expand(self.sizes()).sparse_mask(self.coalesce());
}

TORCH_LIBRARY_IMPL(aten, SparsePrivateUse1, library) {
  define(library, {"", "", "add.out"}, boxed(add_sparse));
  define(library, {"mul.out"}, multiply_sparse);
  define(library, {"sparse_mask"}, boxed(sparse_mask));
  define(library, {"_sparse_mask_projection"}, boxed(project_mask));
  define(library, {"_sparse_sum_backward"}, boxed(sparse_sum_backward));
}

TORCH_LIBRARY_IMPL(aten, SparseCsrPrivateUse1, library) {
  define(library, {"", "", "add.out"}, boxed(add_sparse));
}

}  // namespace
}  // namespace ext::aten
