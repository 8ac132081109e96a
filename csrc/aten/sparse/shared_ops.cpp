// The sparse operators whose kernels ATen writes with other operators, for all its devices.
#include "aten/support/boxed.h"

namespace ext::aten {
namespace {

void share_with_both_layouts(torch::Library& library) {
  // These keep a zero, so they apply to the values alone.
  for (const std::string name :
       {"abs",    "asin",  "asinh", "atan", "atanh", "ceil", "deg2rad", "erf",
        "erfinv", "expm1", "floor", "frac", "log1p", "neg",  "rad2deg", "round",
        "sgn",    "sign",  "sin",   "sinh", "sqrt",  "tan",  "tanh",    "trunc"}) {
    define(library, c10::str(name, " ", name, "_ ", name, ".out"), SharedWithSparseCpu());
  }
  define(
      library,
      "relu relu_ threshold_backward threshold_backward.grad_input isnan isinf isposinf isneginf "
      "signbit conj_physical.out "
      "empty.memory_format empty_like clone copy_ zero_ resize_as_sparse_ "
      "sparse_dim dense_dim _nnz values "
      "_to_dense _to_sparse _to_sparse.sparse_dim _to_sparse_csr _to_sparse_csc "
      "add.Tensor add_.Tensor mul.Tensor mul_.Tensor mm mm.out sum",
      SharedWithSparseCpu());
}

TORCH_LIBRARY_IMPL(aten, SparsePrivateUse1, library) {
  share_with_both_layouts(library);
  define(library,
         "_sparse_coo_tensor_with_dims _sparse_coo_tensor_with_dims_and_tensors zeros.out "
         "sparse_resize_ sparse_resize_and_clear_ copy_sparse_to_sparse_ "
         "_dimI _dimV is_coalesced _coalesced_ indices _indices _values "
         "cat narrow_copy permute unsqueeze _sparse_broadcast_to "
         "sub.Tensor sub_.Tensor sub.out div.Tensor div_.Tensor div.out "
         "div.Tensor_mode div_.Tensor_mode div.out_mode pow.Tensor_Scalar pow.Tensor_Scalar_out "
         "nan_to_num nan_to_num_ nan_to_num.out mv any sum.dim_IntList "
         "native_norm native_norm.ScalarOpt_dim_dtype norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype",
         SharedWithSparseCpu());
}

TORCH_LIBRARY_IMPL(aten, SparseCsrPrivateUse1, library) {
  share_with_both_layouts(library);
  define(library,
         "resize_ fill_.Scalar crow_indices col_indices ccol_indices row_indices "
         "_conj_physical conj_physical_ mul.out mul.Scalar mul_.Scalar sparse_mask "
         "select.int select_copy.int sum.dim_IntList",
         SharedWithSparseCpu());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  for (const char* name :
       {"_to_sparse", "_to_sparse.sparse_dim", "_to_sparse_csr", "_to_sparse_csc"}) {
    define(library, {name}, SharedWithCpu());
  }
}

}  // namespace
}  // namespace ext::aten
