// Products of matrices and vectors.
#include <ATen/ExpandUtils.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/addmm_meta.h>
#include <ATen/ops/addmv_meta.h>
#include <ATen/ops/addr_native.h>
#include <ATen/ops/baddbmm_meta.h>
#include <ATen/ops/bmm_meta.h>
#include <ATen/ops/mm_meta.h>

#include "aten/linalg/products.h"
#include "aten/reductions/reducing.h"
#include "aten/support/boxed.h"
#include "aten/support/work.h"

namespace ext::aten {
namespace {

using namespace at::meta;

// The operands are vectors, matrices, or all batches of them.
void add_product(const at::Tensor& out, const at::Tensor& addend, const at::Tensor& a,
                 const at::Tensor& b, const at::Scalar& beta, const at::Scalar& alpha) {
  TORCH_CHECK(a.dtype() == b.dtype() && a.dtype() == out.dtype(),
              "expected m1 and m2 to have the same dtype, but got: ", a.dtype(),
              " != ", a.dtype() == b.dtype() ? out.dtype() : b.dtype());
  const auto as_matrix = [](const at::Tensor& tensor) {
    return tensor.dim() == 1 ? tensor.unsqueeze(1) : tensor;
  };
  if (addend.defined() && !at::is_expandable_to(addend.sizes(), out.sizes())) {
    addend.expand(out.sizes());  // throws
  }
  multiply_matrices(as_matrix(out), as_matrix(a), as_matrix(b), alpha,
                    {out.dim() == 1 && addend.defined() ? as_matrix(addend) : addend, beta});
}

template <class Meta>
void product(Outputs& outputs, const at::Tensor& a, const at::Tensor& b) {
  Inferred<Meta>(outputs).meta(a, b);
  add_product(outputs[0], {}, a, b, 0, 1);
}

template <class Meta>
void product_plus(Outputs& outputs, const at::Tensor& self, const at::Tensor& a,
                  const at::Tensor& b, const at::Scalar& beta, const at::Scalar& alpha) {
  Inferred<Meta>(outputs).meta(self, a, b, beta, alpha);
  add_product(outputs[0], self, a, b, beta, alpha);
}

// ATen's formula, but rounded once for half types.
void addr(Outputs& outputs, const at::Tensor& self, const at::Tensor& left, const at::Tensor& right,
          const at::Scalar& beta, const at::Scalar& alpha) {
  const at::Tensor& given = outputs[0];
  if (given.is_same(self)) {
    TORCH_CHECK(self.dim() == 2, "2D tensor expected, got ", self.dim(), "D tensor for input");
    TORCH_CHECK(self.size(0) == left.size(0) && self.size(1) == right.size(0),
                "size mismatch, input: ", self.sizes(), ", v1: ", left.sizes(),
                ", v2: ", right.sizes());
  }
  if (left.dim() == 1 && right.dim() == 1) {
    at::expand_size(self, {left.numel(), right.numel()}, "addr");  // throws if it cannot be
  }
  at::Tensor result = at::native::math_addr(self, left, right, beta, alpha);
  if (at::isReducedFloatingType(result.scalar_type())) {
    result.copy_(at::native::math_addr(self.to(at::kFloat), left.to(at::kFloat),
                                       right.to(at::kFloat), beta, alpha));
  }
  if (given.defined()) {
    TORCH_CHECK(at::canCast(result.scalar_type(), given.scalar_type()), "result type ",
                result.scalar_type(), " can't be cast to the desired output type ",
                given.scalar_type());
    outputs.prepare(0, result.sizes(), result.strides(), given.options()).copy_(result);
  } else {
    outputs[0] = std::move(result);
  }
}

template <bool kConjugate>
void dot(Outputs& outputs, const at::Tensor& self, const at::Tensor& other) {
  TORCH_CHECK(self.dim() == 1 && other.dim() == 1, "1D tensors expected, but got ", self.dim(),
              "D and ", other.dim(), "D tensors");
  TORCH_CHECK(self.dtype() == other.dtype(),
              "dot : expected both vectors to have same dtype, but found ", self.scalar_type(),
              " and ", other.scalar_type());
  TORCH_CHECK(self.numel() == other.numel(), "inconsistent tensor size, expected tensor [",
              self.numel(), "] and src [", other.numel(),
              "] to have the same number of elements, but got ", self.numel(), " and ",
              other.numel(), " elements respectively");
  check_dtype("dot", Dtypes::Numbers, self.scalar_type());
  const at::Tensor& out = outputs.prepare(0, {}, {}, self.options());
  if (self.numel() == 0) {
    out.zero_();
    return;
  }
  Work work(self);
  const Value left = widen(work.read(self));
  work.submit(out, add_up(work, (kConjugate ? conj(left) : left) * widen(work.read(other)),
                          DimMask().set()));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_pure(library, {"mm", "", "mm.out"}, boxed(product<structured_mm>));
  define_pure(library, {"bmm", "", "bmm.out"}, boxed(product<structured_bmm>));
  define_pure(library, forms_of("addmm"), boxed(product_plus<structured_addmm>));
  define_pure(library, forms_of("addmv"), boxed(product_plus<structured_addmv>));
  define_pure(library, forms_of("baddbmm"), boxed(product_plus<structured_baddbmm>));
  define(library, {"addbmm", "addbmm_", "addbmm.out"}, SharedWithCpu());
  define(library, {"addr", "", "addr.out"}, boxed(addr));
  define_pure(library, {"dot"}, boxed(dot<false>));
  define_pure(library, {"vdot"}, boxed(dot<true>));
}

}  // namespace
}  // namespace ext::aten
