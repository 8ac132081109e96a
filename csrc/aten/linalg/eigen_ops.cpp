// Eigenvalues and singular values, and their vectors.
#include <ATen/native/LinearAlgebraUtils.h>
#include <ATen/ops/_linalg_eigh_meta.h>
#include <ATen/ops/_linalg_svd_meta.h>

#include "aten/linalg/problem.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

void eigh(Outputs& outputs, const at::Tensor& a, std::string_view triangle, bool has_vectors) {
  Inferred<at::meta::structured__linalg_eigh>(outputs).meta(a, triangle, has_vectors);
  const at::Tensor info = new_for_each(a, {}, at::kInt);
  submit({.routine = Routine::Eigh,
          .options = option_if(triangle == "U" || triangle == "u", Solver::kUpper),
          .matrix = a,
          .result = has_vectors ? outputs[1] : at::Tensor(),
          .values = outputs[0],
          .info = info});
  check_info(info, "linalg.eigh");
}

// The drivers are torch.cuda's. Each target has one way to the same values.
void svd(Outputs& outputs, const at::Tensor& a, bool is_full, bool has_vectors,
         const std::optional<std::string>& driver) {
  Inferred<at::meta::structured__linalg_svd>(outputs).meta(a, is_full, has_vectors, std::nullopt);
  TORCH_CHECK(!driver || driver == "gesvd" || driver == "gesvdj" || driver == "gesvda",
              "torch.linalg.svd: unknown svd driver ", *driver,
              ". It should be one of (gesvd, gesvdj, gesvda)");
  if (a.numel() == 0) {
    if (has_vectors) {
      fill_with_identity(outputs[0]);
      fill_with_identity(outputs[2]);
    }
    return;
  }
  const at::Tensor info = new_for_each(a, {}, at::kInt);
  submit({.routine = Routine::Svd,
          .options = option_if(is_full, Solver::kFullMatrices),
          .matrix = a,
          .result = has_vectors ? outputs[0] : at::Tensor(),
          .values = outputs[1],
          .extra = has_vectors ? outputs[2] : at::Tensor(),
          .info = info});
  check_info(info, "linalg.svd");
}

// Of a conjugate pair, the first column has the real parts and the second the imaginary ones.
void unpack_pairs(const at::Tensor& out, const at::Tensor& packed, const at::Tensor& values) {
  Work work(out);
  const Value side = imag(work.read(values.unsqueeze(-2)));
  const Value own = work.read(packed);
  const Value column = work.integer(packed.stride(-1));
  const Value place = work.index(packed.strides()) + where(side > 0, column, -column);
  const Value partner = work.gather(view_as(packed, {}, {}), place, packed.numel() - 1);
  work.submit(out, make_complex(where(side < 0, partner, own),
                                where(side > 0, partner, where(side < 0, -own, 0))));
}

// Into the first output, and the vectors into the second.
void find_eigenvalues(Outputs& outputs, const at::Tensor& a, bool has_vectors, const char* name) {
  const at::ScalarType type = c10::toComplexType(a.scalar_type());
  for (int i = 0; i <= int{has_vectors} && outputs[i].defined(); ++i) {
    at::native::checkLinalgCompatibleDtype(name, outputs[i].scalar_type(), type,
                                           i == 0 ? "eigenvalues" : "eigenvectors");
  }
  const int64_t order = a.size(-1);
  const at::Tensor values = place_for(outputs[0], new_for_each(a, {order}, type));
  const at::Tensor info = new_for_each(a, {}, at::kInt);
  const at::Tensor vectors =
      has_vectors ? place_for(outputs[1], new_for_each(a, {order, order}, type).transpose_(-2, -1))
                  : at::Tensor();
  const bool is_packed = has_vectors && !a.is_complex() && a.numel() > 0;
  const at::Tensor found = is_packed ? new_matrices(a, order, order) : vectors;
  submit({.routine = Routine::Eig, .matrix = a, .result = found, .values = values, .info = info});
  if (is_packed) {
    unpack_pairs(vectors, found, values);
  }
  deliver(outputs[0], values);
  if (has_vectors) {
    deliver(outputs[1], vectors);
  }
  check_info(info, name);
}

void eig(Outputs& outputs, const at::Tensor& a) {
  c10::toComplexType(a.scalar_type());  // CPU's first error
  TORCH_CHECK(a.isfinite().all().item<bool>(),
              "torch.linalg.eig: input tensor should not contain infs or NaNs.");
  at::native::squareCheckInputs(a, "linalg.eig");
  find_eigenvalues(outputs, a, /*has_vectors=*/true, "torch.linalg.eig");
}

// LAPACK can write out of bounds for a matrix that is not finite, so it never sees one.
void eigvals(Outputs& outputs, const at::Tensor& a) {
  at::native::squareCheckInputs(a, "linalg.eigvals");
  const at::Tensor is_spoilt = a.isfinite().flatten(-2).all(-1, /*keepdim=*/true).logical_not();
  find_eigenvalues(outputs, a.masked_fill(is_spoilt.unsqueeze(-1), 0), /*has_vectors=*/false,
                   "torch.linalg.eigvals");
  outputs[0].masked_fill_(is_spoilt, engine::kNan);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_linalg_eigh", "", "_linalg_eigh.eigenvalues"}, boxed(eigh));
  define(library, {"_linalg_svd", "", "_linalg_svd.U"}, boxed(svd));
  define(library, {"linalg_eig", "", "linalg_eig.out"}, boxed(eig));
  define(library, {"_linalg_eigvals", "", "linalg_eigvals.out"}, boxed(eigvals));
}

}  // namespace
}  // namespace ext::aten
