// The fused layers of nn.Transformer's inference, written with other operators.
#include <ATen/ExpandUtils.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>

#include "aten/nn/attention.h"
#include "aten/support/boxed.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

void addmm_activation(Outputs& outputs, const at::Tensor& self, const at::Tensor& a,
                      const at::Tensor& b, const at::Scalar& beta, const at::Scalar& alpha,
                      bool by_gelu) {
  const at::Tensor product = at::addmm(self, a, b, beta, alpha);
  outputs[0] = by_gelu ? at::gelu(product) : product.relu();
}

void multi_head_attention(Outputs& outputs, const at::Tensor& query, const at::Tensor& key,
                          const at::Tensor& value, int64_t width, int64_t heads,
                          const at::Tensor& in_weight, const at::Tensor& in_bias,
                          const at::Tensor& out_weight, const at::Tensor& out_bias,
                          const std::optional<at::Tensor>& mask, bool needs_weights,
                          bool averages_weights, std::optional<int64_t> mask_type) {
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
  Attending attending{
      project(query, 0), project(key, 1), project(value, 2), {}, 1 / std::sqrt(head_width)};
  const at::DimVector weight_sizes = attending.sizes_of(query.size(1), key.size(1));
  at::Tensor is_blind;
  if (mask) {
    // A mask of type 1 is [batch, keys]; the others broadcast as they are.
    at::Tensor hidden = mask->to(at::kBool);
    hidden = mask_type == 1 && mask->dim() == 2 ? hidden.unsqueeze(1).unsqueeze(1) : hidden;
    TORCH_CHECK(at::is_expandable_to(hidden.sizes(), weight_sizes), "Attention weights of sizes ",
                at::IntArrayRef(weight_sizes), " cannot have a mask of sizes ", mask->sizes());
    attending.mask = query.new_zeros(hidden.sizes()).masked_fill_(hidden, -INFINITY);
    is_blind = hidden.all(-1, /*keepdim=*/true);
  }
  // Unlike scaled_dot_product_attention, this operator gives NaN for a row that sees nothing.
  const auto as_on_cpu = [&](const at::Tensor& rows) {
    return mask ? rows.masked_fill_(is_blind, NAN) : rows;
  };
  const at::Tensor attended =
      c10::multiply_integers(weight_sizes) == 0
          ? attending.query.new_zeros(attending.query.sizes())
          : as_on_cpu(attending.attend(dense_strides_of(attending.query)).output);
  outputs[0] = at::linear(attended.transpose(1, 2).flatten(2), out_weight, out_bias);
  if (needs_weights) {
    const at::Tensor weights = as_on_cpu(attending.weights());
    outputs[1] = (averages_weights ? weights.mean(1) : weights).to(query.scalar_type());
  }
}

// The device has no nested tensors. This answer sends TransformerEncoder down its dense path.
bool mask_allows_nesting(const at::Tensor&, const at::Tensor&) { return false; }

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_nested_tensor_from_mask_left_aligned"}, mask_allows_nesting);
  define(library, {"_addmm_activation"}, boxed(addmm_activation));
  define(library, {"_native_multi_head_attention"}, boxed(multi_head_attention));
  define(library, {"_transformer_encoder_layer_fwd"}, SharedWithCpu());
}

}  // namespace
}  // namespace ext::aten
