// scaled_dot_product_attention, and its place in autograd.
#include <ATen/Context.h>
#include <ATen/ExpandUtils.h>
#include <ATen/SDPBackend.h>
#include <ATen/native/transformers/attention.h>

#include "aten/nn/attention.h"
#include "aten/nn/differentiable.h"
#include "aten/support/define.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

using OptionalTensor = std::optional<at::Tensor>;
// Whether the node can take it. PyTorch's formula words the errors.
bool is_well_formed(const Attending& attending) {
  const auto& [query, key, value, mask, scale, is_causal, dropout, draw] = attending;
  const auto fits = [&](const at::Tensor& tensor) {
    return !tensor.is_nested() && tensor.device() == attending.query.device() &&
           tensor.numel() > 0 && tensor.is_floating_point() && is_native(tensor.scalar_type());
  };
  if (!fits(query) || !fits(key) || !fits(value) || key.dtype() != query.dtype() ||
      value.dtype() != query.dtype() || !attending.batch_sizes() ||
      !(dropout >= 0 && dropout < 1)) {
    return false;
  }
  return !mask.defined() ||
         (!mask.is_nested() && mask.device() == query.device() &&
          at::is_expandable_to(mask.sizes(), attending.sizes_of(query.size(-2), key.size(-2))));
}

// CPU has a fused kernel for these. It gives other strides than its formula, and takes a mask with
// is_causal.
bool cpu_would_fuse(const Attending& attending) {
  const at::Tensor& query = attending.query;
  const at::Tensor& mask = attending.mask;
  const auto fits = [&](const at::Tensor& tensor) {
    return tensor.dim() == 4 && tensor.stride(3) == 1 && tensor.size(0) == query.size(0) &&
           tensor.size(3) == query.size(3) && tensor.size(1) <= query.size(1);
  };
  return attending.dropout == 0 && fits(query) && fits(attending.key) && fits(attending.value) &&
         (!mask.defined() || (!mask.requires_grad() && (mask.dim() == 2 || mask.dim() == 4)));
}

int64_t choose_kernel(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                      const OptionalTensor& mask, double dropout, bool is_causal,
                      std::optional<double>, bool has_groups) {
  const at::Context& settings = at::globalContext();
  const Attending attending{query, key, value, mask.value_or(at::Tensor()), 1, is_causal, dropout};
  const auto has_right_heads = [&](const at::Tensor& shared) {
    if (query.dim() < 3 || shared.dim() < 3) {
      return !has_groups;
    }
    return has_groups ? query.size(-3) % shared.size(-3) == 0
                      : query.size(-3) == shared.size(-3) ||
                            std::min(query.size(-3), shared.size(-3)) == 1;
  };
  const bool is_ours =
      (settings.userEnabledOverrideableSDP() || settings.userEnabledFlashSDP() ||
       settings.userEnabledMemEfficientSDP()) &&
      std::ranges::none_of(
          std::array{&query, &key, &value, &attending.mask},
          [](const at::Tensor* tensor) { return is_traced_or_transformed(*tensor); }) &&
      is_well_formed(attending) && has_right_heads(key) && has_right_heads(value) &&
      (!is_causal || !attending.mask.defined() || cpu_would_fuse(attending));
  return static_cast<int64_t>(is_ours ? at::SDPBackend::overrideable : at::SDPBackend::math);
}

Attending::Results attend_as_on_cpu(const Attending& attending) {
  return attending.attend(cpu_would_fuse(attending) ? dense_strides_of(attending.query)
                                                    : std::vector<int64_t>());
}

// PyTorch's own formula for this operator has no second derivative, and forbids updating the
// output.
struct DifferentiableAttention : torch::autograd::Function<DifferentiableAttention> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& query,
                            const at::Tensor& key, const at::Tensor& value, const OptionalTensor&,
                            const Attending* attending) {
    const auto [output, norms] = attend_as_on_cpu(*attending);
    // The saved output has a version of its own, and the watcher that of the returned one.
    const at::Tensor watcher = create_result({0}, {}, output.scalar_type(), output.device());
    watcher.unsafeGetTensorImpl()->set_version_counter(
        output.unsafeGetTensorImpl()->version_counter());
    context->save_for_backward({query, key, value, attending->mask, output.variable_data(), norms});
    context->saved_data = {{"scale", attending->scale},
                           {"is_causal", attending->is_causal},
                           {"dropout", attending->dropout},
                           {"seed", static_cast<int64_t>(attending->draw.seed)},
                           {"offset", static_cast<int64_t>(attending->draw.offset)},
                           {"watcher", watcher},
                           {"version", watcher._version()}};
    return output;
  }

  static variable_list backward(AutogradContext* context, variable_list incoming) {
    const engine::Call call("scaled_dot_product_attention_backward");
    const c10::impl::ExcludeDispatchKeyGuard plain(c10::DispatchKey::AutocastPrivateUse1);
    const variable_list saved = context->get_saved_variables();
    auto& data = context->saved_data;
    const Attending attending{saved[0],
                              saved[1],
                              saved[2],
                              saved[3],
                              data["scale"].toDouble(),
                              data["is_causal"].toBool(),
                              data["dropout"].toDouble(),
                              {static_cast<uint64_t>(data["seed"].toInt()),
                               static_cast<uint64_t>(data["offset"].toInt())}};
    const bool is_output_intact = data["watcher"].toTensor()._version() == data["version"].toInt();
    const bool wants_mask = saved[3].defined() && context->needs_input_grad(3);
    const auto [query, key, value, mask] =
        wants_mask || at::GradMode::is_enabled() || is_traced_or_transformed(incoming[0])
            ? attending.differentiate_by_formula(incoming[0])
            : attending.differentiate(incoming[0], is_output_intact
                                                       ? Attending::Results{saved[4], saved[5]}
                                                       : attending.attend({}));
    return {query, key, value, wants_mask ? mask : at::Tensor(), at::Tensor()};
  }
};

auto scaled_dot_product_attention(const at::Tensor& query, const at::Tensor& key,
                                  const at::Tensor& value, const OptionalTensor& mask,
                                  double dropout, bool is_causal, bool /*return_debug_mask*/,
                                  std::optional<double> scale) {
  engine::Call::rename("scaled_dot_product_attention");
  const c10::impl::ExcludeDispatchKeyGuard plain(c10::DispatchKey::AutocastPrivateUse1);
  Attending attending{query,
                      key,
                      value,
                      mask.value_or(at::Tensor()),
                      scale.value_or(1 / std::sqrt(query.size(-1))),
                      is_causal,
                      dropout};
  TORCH_CHECK(is_well_formed(attending),
              "The ext device's fused attention cannot take these arguments. Call "
              "torch.nn.functional.scaled_dot_product_attention.");
  if (dropout > 0) {
    attending.draw = runtime::advance_generator(
        {}, query.device().index(),
        c10::multiply_integers(attending.sizes_of(query.size(-2), key.size(-2))));
  }
  const bool is_masked = attending.mask.defined();
  at::Tensor output = needs_gradients({query, key, value, attending.mask})
                          ? DifferentiableAttention::apply(
                                query, key, value, is_masked ? mask : std::nullopt, &attending)
                          : attend_as_on_cpu(attending).output;
  // The rest would serve PyTorch's own backward formula.
  const at::Tensor none;
  return std::tuple(std::move(output), none, none, none, c10::SymInt(0), c10::SymInt(0), none, none,
                    none);
}

void define_attention(torch::Library& library) {
  define(library, {"_scaled_dot_product_fused_attention_overrideable"},
         scaled_dot_product_attention);
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) { define_attention(library); }

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_attention(library);
  at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(choose_kernel);
}

}  // namespace
}  // namespace ext::aten
