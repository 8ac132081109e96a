// The fused layers of nn.Transformer's inference, written with other operators.
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>

#include "aten/support/define_boxed.h"

namespace ext::aten {
namespace {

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

// The device has no nested tensors. This answer sends TransformerEncoder down its dense path.
bool mask_allows_nesting(const at::Tensor&, const at::Tensor&) { return false; }

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_nested_tensor_from_mask_left_aligned", mask_allows_nesting);
  define_boxed(library, {"_addmm_activation"}, addmm_activation);
  define_boxed(library, {"_native_multi_head_attention"}, attention);
  define_shared(library, {"_transformer_encoder_layer_fwd"});
}

}  // namespace
}  // namespace ext::aten
