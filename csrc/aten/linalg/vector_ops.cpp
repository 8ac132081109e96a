// Cross products, traces and renormalising.
#include <ATen/native/Normalization.h>
#include <ATen/ops/linalg_cross_meta.h>
#include <ATen/ops/renorm_native.h>

#include "aten/support/boxed.h"
#include "aten/support/iterated.h"

namespace ext::aten {
namespace {

using namespace at::meta;

void cross(Outputs& outputs, const at::Tensor& self, const at::Tensor& other, int64_t dim) {
  Inferred<structured_linalg_cross>(outputs).meta(self, other, dim);
  TORCH_CHECK(self.dtype() == other.dtype(), "Found dtype ", other.scalar_type(), " but expected ",
              self.scalar_type());
  check_dtype("cross", Dtypes::Numbers, self.scalar_type());
  for (int64_t axis = 0; axis < 3; ++axis) {
    const at::Tensor out = outputs[0].select(dim, axis);
    Work work(out);
    const auto term = [&](int64_t first, int64_t second) {
      const Value left = work.read(self.select(dim, (axis + first) % 3));
      return left * work.read(other.select(dim, (axis + second) % 3));
    };
    const Value ahead = term(1, 2);
    work.submit(out, ahead - term(2, 1));
  }
}

void trace(Outputs& outputs, const at::Tensor& self) {
  check_dtype("trace", Dtypes::Numbers, self.scalar_type());
  TORCH_CHECK(self.dim() == 2, "trace: expected a matrix, but got tensor with dim ", self.dim());
  outputs[0] = self.diagonal().sum();
}

void renorm(Outputs& outputs, const at::Tensor& self, const at::Scalar& order, int64_t dim,
            const at::Scalar& limit) {
  Inferred<at::native::structured_renorm_out> op(outputs);
  op.meta(self, order, dim, limit);
  op.impl(self, order, dim, limit, outputs[0]);
}

void renorm_factor(at::TensorIteratorBase& iterator, double limit) {
  Iterated work(iterator);
  const Value norm = work.operand(1);
  work.finish(where(norm > limit, limit / (norm + 1e-7), constant(norm, 1)));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"linalg_cross", "", "linalg_cross.out"}, boxed(cross));
  define(library, {"trace"}, boxed(trace));
  define(library, forms_of("renorm"), boxed(renorm));
  at::native::renorm_scale_factor_stub.set_privateuse1_dispatch_ptr(renorm_factor);
}

}  // namespace
}  // namespace ext::aten
