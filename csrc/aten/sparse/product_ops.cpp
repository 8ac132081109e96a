// Products of a sparse matrix and a dense one. Each sparse row is a bag of the dense rows.
#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>

#include "aten/indexing/bags.h"
#include "aten/indexing/indices.h"
#include "aten/sparse/entries.h"
#include "aten/support/boxed.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

// Nothing has checked a COO tensor's indices, and CPU's product does.
at::Tensor checked_indices(const at::Tensor& coo, int64_t dim) {
  at::Tensor indices = create_result({coo._nnz()}, {}, at::kLong, coo.device());
  if (indices.numel() > 0) {
    Work work(indices);
    const Value index = work.read(coo._indices()[dim]);
    Displacement(work, "addmm", engine::Fault::Runtime, /*wraps=*/false)
        .add(index, coo.size(dim), 1);
    work.submit(indices, index);
  }
  return indices;
}

BagEntries rows_as_bags(const at::Tensor& sparse) {
  if (sparse.layout() == at::kSparseCsr) {
    const at::Tensor bounds = sparse.crow_indices().to(at::kLong);
    TORCH_CHECK(bounds.numel() == sparse.size(0) + 1 &&
                    sparse.col_indices().numel() == sparse.values().numel(),
                "A CSR matrix of ", sparse.size(0), " rows and ", sparse.values().numel(),
                " values cannot have ", bounds.numel(), " crow_indices and ",
                sparse.col_indices().numel(), " col_indices");
    return {sparse.col_indices(), sparse.values(), bounds.slice(0, 0, -1), bounds.slice(0, 1)};
  }
  const at::Tensor coo = as_coo(sparse);
  const at::Tensor rows = checked_indices(coo, 0);
  const at::Tensor columns = checked_indices(coo, 1);
  if (coo.is_coalesced()) {
    const at::Tensor bounds = bounds_passed(rows + 1, coo.size(0) + 1);
    return {columns, coo._values(), bounds.slice(0, 0, -1), bounds.slice(0, 1)};
  }
  const auto [order, none, begins, ends] = sorted_into_bags(rows, coo.size(0));
  return {columns.index_select(0, order), coo._values().index_select(0, order), begins, ends};
}

// out = beta addend + alpha sparse dense. With a beta of 0 the addend is not read.
void multiply_sparse_dense(const at::Tensor& out, const at::Tensor& addend,
                           const at::Tensor& sparse, const at::Tensor& dense,
                           const at::Scalar& beta, const at::Scalar& alpha) {
  const auto finish = [&](Work& work, Value sum) {
    const at::ScalarType type = at::toOpMathType(out.scalar_type());
    sum = alpha.equal(1) ? sum : sum * work.number(alpha, type);
    return beta.equal(0) ? sum : sum + widen(work.read(addend)) * work.number(beta, type);
  };
  if (out.is_floating_point()) {
    combine_bags(Bags::Result::Sum, out, dense, 0, rows_as_bags(sparse), finish);
    return;
  }
  check_dtype("addmm", Dtypes::Numbers, out.scalar_type());
  const at::Tensor coo = as_coo(sparse);
  const at::Tensor sums =
      out.new_zeros(out.sizes())
          .index_add_(0, coo._indices()[0],
                      dense.index_select(0, coo._indices()[1]) * coo._values().unsqueeze(1));
  Work work(out);
  work.submit(out, finish(work, work.read(sums)));
}

bool is_sparse_matrix(const at::Tensor& x) {
  return (x.is_sparse() || x.layout() == at::kSparseCsr || x.layout() == at::kSparseCsc) &&
         x.dense_dim() == 0;
}

bool is_strided(const at::Tensor& x) { return !x.defined() || x.layout() == at::kStrided; }

void check_factors(const at::Tensor& a, const at::Tensor& b) {
  TORCH_CHECK(a.dim() == 2 && b.dim() == 2, "addmm: matrices expected, got ", a.dim(), "D and ",
              b.dim(), "D tensors");
  TORCH_CHECK(a.size(1) == b.size(0), "mat1 and mat2 shapes cannot be multiplied (", a.size(0), "x",
              a.size(1), " and ", b.size(0), "x", b.size(1), ")");
  TORCH_CHECK(a.dtype() == b.dtype(), "expected scalar type ", a.scalar_type(), " but found ",
              b.scalar_type());
}

void sparse_addmm(Outputs& outputs, const at::Tensor& self, const at::Tensor& a,
                  const at::Tensor& b, const at::Scalar& beta, const at::Scalar& alpha) {
  const bool is_left = is_sparse_matrix(a) && is_strided(b);
  if (!is_strided(self) || !is_strided(outputs[0]) ||
      !(is_left || (is_sparse_matrix(b) && is_strided(a)))) {
    refuse_layouts("addmm", {self, a, b});
  }
  check_factors(a, b);
  const std::array sizes{a.size(0), b.size(1)};
  // mm passes an empty result as its own addend.
  const at::Tensor addend = beta.equal(0) ? at::Tensor() : self.expand(sizes);
  TORCH_CHECK(beta.equal(0) || self.dtype() == a.dtype(), "expected scalar type ", a.scalar_type(),
              " but found ", self.scalar_type());
  const at::Tensor& out = outputs.prepare(0, sizes, {}, (is_left ? b : a).options());
  if (is_left) {
    multiply_sparse_dense(out, addend, a, b, beta, alpha);
  } else {
    multiply_sparse_dense(out.t(), addend.defined() ? addend.t() : addend, b.t(), a.t(), beta,
                          alpha);
  }
}

void sparse_addmv(Outputs& outputs, const at::Tensor& self, const at::Tensor& matrix,
                  const at::Tensor& vector, const at::Scalar& beta, const at::Scalar& alpha) {
  if (!is_sparse_matrix(matrix) || !is_strided(self) || !is_strided(vector) ||
      !is_strided(outputs[0])) {
    refuse_layouts("addmv", {self, matrix, vector});
  }
  TORCH_CHECK(vector.dim() == 1, "addmv: Expected vec to be 1-D");
  check_factors(matrix, vector.unsqueeze(1));
  const at::Tensor addend =
      beta.equal(0) ? at::Tensor()
                    : self.to(vector.scalar_type()).expand({matrix.size(0)}).unsqueeze(1);
  multiply_sparse_dense(outputs.prepare(0, {matrix.size(0)}, {}, vector.options()).unsqueeze(1),
                        addend, matrix, vector.unsqueeze(1), beta, alpha);
}

// The product of two dense matrices at a CSR matrix's entries, which is such a factor's gradient.
void sampled_addmm(Outputs& outputs, const at::Tensor& self, const at::Tensor& a,
                   const at::Tensor& b, const at::Scalar& beta, const at::Scalar& alpha) {
  if (self.layout() != at::kSparseCsr || self.dim() != 2 || !is_strided(a) || !is_strided(b)) {
    refuse_layouts("sampled_addmm", {self, a, b});
  }
  check_factors(a, b);
  TORCH_CHECK(self.size(0) == a.size(0) && self.size(1) == b.size(1) && self.dtype() == a.dtype(),
              "sampled_addmm: self must have the sizes and the dtype of the product");
  outputs[0] = self.clone();
  const at::Tensor values = outputs[0].values();
  const at::Tensor products =
      create_result(values.sizes(), {}, values.scalar_type(), values.device());
  row_products(products, a.contiguous(),
               bounds_passed(self.crow_indices().slice(0, 1), self._nnz()), b.t().contiguous(),
               self.col_indices());
  values.copy_(beta.equal(0) ? products * alpha : products * alpha + values * beta);
}

TORCH_LIBRARY_IMPL(aten, SparsePrivateUse1, library) {
  define(library, forms_of("addmm"), boxed(sparse_addmm));
}

TORCH_LIBRARY_IMPL(aten, SparseCsrPrivateUse1, library) {
  define(library, forms_of("addmm"), boxed(sparse_addmm));
  define(library, forms_of("addmv"), boxed(sparse_addmv));
  define(library, {"sparse_sampled_addmm"}, boxed(sampled_addmm));
}

}  // namespace
}  // namespace ext::aten
