// Embeddings, shuffles and fused transformer layers, written with other operators.
#include <ATen/TensorOperators.h>
#include <ATen/TensorUtils.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/pixel_shuffle_native.h>
#include <ATen/ops/pixel_unshuffle_native.h>

#include "aten/support/define_boxed.h"
#include "aten/support/meta.h"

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

// ATen's formulas for other devices forget the input's memory format, which CPU keeps.
template <auto kFormula>
void shuffle(Outputs& outputs, const at::Tensor& self, int64_t factor) {
  const at::Tensor result = kFormula(self, factor);
  prepare_like(outputs, self, result.sizes()).copy_(result);
}

void unshuffle(Outputs& outputs, const at::Tensor& self, int64_t factor) {
  if (self.numel() == 0) {
    // CPU's kernel has a shape of its own for this, and touches no data.
    outputs[0] = at::native::pixel_unshuffle_cpu(self, factor);
  } else {
    shuffle<at::native::math_pixel_unshuffle>(outputs, self, factor);
  }
}

void addmm_activation(Outputs& outputs, const at::Tensor& self, const at::Tensor& a,
                      const at::Tensor& b, const at::Scalar& beta, const at::Scalar& alpha,
                      bool by_gelu) {
  const at::Tensor product = at::addmm(self, a, b, beta, alpha);
  outputs[0] = by_gelu ? at::gelu(product) : product.relu();
}

void attention(Outputs& outputs, const at::Tensor& query, const at::Tensor& key,
               const at::Tensor& value, int64_t width, int64_t heads, const at::Tensor& in_weight,
               const at::Tensor& in_bias, const at::Tensor& out_weight, const at::Tensor& out_bias,
               const std::optional<at::Tensor>& mask, bool needs_weights, bool averages_weights,
               std::optional<int64_t> mask_type) {
  TORCH_CHECK(query.dim() == 3 && query.size(2) == width && heads > 0 && width % heads == 0,
              "Attention with ", heads, " heads and a width of ", width,
              " cannot take a query of sizes ", query.sizes());
  const auto project = [&](const at::Tensor& input, int64_t part) {
    return at::linear(input, in_weight.narrow(0, part * width, width),
                      in_bias.narrow(0, part * width, width))
        .unflatten(2, {heads, width / heads})
        .transpose(1, 2);
  };
  const int64_t head_width = width / heads;
  const at::Tensor scores =
      (project(query, 0) / std::sqrt(head_width)).matmul(project(key, 1).mT());
  if (mask) {
    // A mask of type 1 is [batch, keys]; the others broadcast as they are.
    const at::Tensor hidden = mask->to(at::kBool);
    scores.masked_fill_(
        mask_type == 1 && mask->dim() == 2 ? hidden.unsqueeze(1).unsqueeze(1) : hidden, -INFINITY);
  }
  const at::Tensor weights = scores.softmax(-1);
  outputs[0] = at::linear(weights.matmul(project(value, 2)).transpose(1, 2).flatten(2), out_weight,
                          out_bias);
  if (needs_weights) {
    outputs[1] = averages_weights ? weights.mean(1) : weights;
  }
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_boxed(library, {"embedding_dense_backward"}, embedding_backward);
  define_boxed(library, {"", "embedding_renorm_"}, embedding_renorm);
  define_boxed(library, {"pixel_shuffle"}, shuffle<at::native::math_pixel_shuffle>);
  define_boxed(library, {"pixel_unshuffle"}, unshuffle);
  define_boxed(library, {"_addmm_activation"}, addmm_activation);
  define_boxed(library, {"_native_multi_head_attention"}, attention);
  define_shared(library, {"_transformer_encoder_layer_fwd"});
}

}  // namespace
}  // namespace ext::aten
