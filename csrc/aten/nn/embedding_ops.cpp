// An embedding's gradient and its renormalising, written with other operators.
#include <ATen/TensorOperators.h>
#include <ATen/TensorUtils.h>

#include "aten/support/boxed.h"

namespace ext::aten {
namespace {

void embedding_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& indices,
                        int64_t rows, int64_t padding_row, bool divides_by_count) {
  const at::Tensor flat = indices.reshape(-1);
  const int64_t width = gradient.size(-1);
  const at::Tensor& out = outputs.prepare(0, {rows, width}, {}, gradient.options());
  out.zero_().index_add_(0, flat, gradient.reshape({flat.numel(), width}));
  if (divides_by_count) {
    out.div_(flat.new_zeros({rows})
                 .index_add_(0, flat, flat.new_ones(flat.sizes()))
                 .clamp_min_(1)
                 .unsqueeze(1));
  }
  if (padding_row >= 0) {
    out[padding_row].zero_();
  }
}

void embedding_renorm(Outputs&, const at::Tensor& self, const at::Tensor& indices, double limit,
                      double order) {
  at::checkDim("embedding_renorm_", at::TensorArg(self, "self", 1), 2);
  at::checkScalarTypes("embedding_renorm_", {indices, "indices", 2}, {at::kLong, at::kInt});
  const c10::List<std::optional<at::Tensor>> rows{indices.reshape(-1)};
  const at::Tensor chosen = self.index(rows);
  const at::Tensor norms = chosen.norm(order, {1}, /*keepdim=*/true).to(at::kDouble);
  const at::Tensor factors = (limit / (norms + 1e-7)).where(norms > limit, 1);
  self.index_put_(rows, (chosen * factors).to(self.scalar_type()));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"embedding_dense_backward"}, boxed(embedding_backward));
  define(library, {"", "embedding_renorm_"}, boxed(embedding_renorm));
}

}  // namespace
}  // namespace ext::aten
