// Attention without gradients, as two matrix products around one row program; and the softmax that
// PyTorch's own formula uses otherwise.
#include <ATen/Context.h>
#include <ATen/ExpandUtils.h>
#include <ATen/OpMathType.h>
#include <ATen/SDPBackend.h>
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/core/grad_mode.h>
#include <ATen/native/transformers/attention.h>

#include "aten/linalg/products.h"
#include "aten/reductions/reducing.h"
#include "aten/support/define_boxed.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

using OptionalTensor = std::optional<at::Tensor>;

// A row that is masked out whole gives zeros.
void write_safe_softmax(const at::Tensor& out, const at::Tensor& scores, int64_t dim) {
  const at::ScalarType type = at::toOpMathType(scores.scalar_type());
  const DimMask dims = mask_of(scores, dim);
  const at::Tensor highest = create_reduced(scores, dims, type);
  Work search(scores);
  const Value found = search.reduce(Reducer::Max, search.read(scores, type), dims);
  search.submit(highest, where(found == -INFINITY, constant(found, 0), found));

  const at::Tensor terms = create_result(out.sizes(), out.strides(), type, out.device());
  Work raise(terms);
  const Value score = raise.read(scores, type);
  raise.submit(terms, exp(score - raise.read(highest)));

  const at::Tensor factors = create_reduced(scores, dims, type);
  Work add(terms);
  const Value total = add.reduce(Reducer::Sum, add.read(terms), dims);
  add.submit(factors, where(total == 0, total, 1 / total));

  Work scale(out);
  const Value term = scale.read(terms);
  scale.submit(out, term * scale.read(factors));
}

void safe_softmax(Outputs& outputs, const at::Tensor& self, int64_t dim,
                  std::optional<at::ScalarType> type) {
  const at::Tensor scores = type ? self.to(*type) : self;
  at::maybe_wrap_dim(dim, self.dim());
  const at::Tensor& out = outputs.prepare(0, self.sizes(), {}, scores.options());
  if (self.numel() > 0) {
    check_dtype("softmax", Dtypes::Floating, scores.scalar_type());
    write_safe_softmax(out, scores, dim);
  }
}

// Where CPU takes its fused kernel too, and nothing records or transforms the call.
int64_t choose_kernel(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                      const OptionalTensor& mask, double dropout, bool is_causal,
                      std::optional<double>, bool) {
  const auto is_plain = [&](const at::Tensor& tensor) {
    return !at::isTensorSubclassLike(tensor) && !tensor.is_nested() &&
           tensor.device() == query.device() &&
           !(tensor.requires_grad() && at::GradMode::is_enabled()) && !tensor._fw_grad(0).defined();
  };
  const auto fits = [&](const at::Tensor& tensor) {
    return is_plain(tensor) && tensor.dim() == 4 && tensor.numel() > 0 && tensor.stride(3) == 1 &&
           tensor.sizes().slice(0, 2) == query.sizes().slice(0, 2) &&
           tensor.size(3) == query.size(3);
  };
  const bool is_ours =
      at::globalContext().userEnabledOverrideableSDP() && dropout == 0 &&
      (query.scalar_type() == at::kFloat || query.scalar_type() == at::kDouble) && fits(query) &&
      fits(key) && fits(value) && key.size(2) == value.size(2) &&
      (!mask || (!is_causal && is_plain(*mask) &&
                 at::is_expandable_to(mask->sizes(),
                                      {query.size(0), query.size(1), query.size(2), key.size(2)})));
  return static_cast<int64_t>(is_ours ? at::SDPBackend::overrideable : at::SDPBackend::math);
}

// The mask has been expanded. The others are batches of matrices, which it may have in two
// dimensions.
void attend(const at::Tensor& out, const at::Tensor& query, const at::Tensor& key,
            const at::Tensor& value, const at::Tensor& mask, bool is_causal, double scale) {
  const auto create = [&](at::IntArrayRef sizes) {
    return create_result(sizes, {}, out.scalar_type(), out.device());
  };
  at::Tensor products = create({query.size(0), query.size(1), key.size(1)});
  multiply_matrices(products, query, key.mT(), 1, 0);
  const at::Tensor weights = create(products.sizes());
  {
    const at::Tensor scores = create(products.sizes());
    const auto shaped = [&](const at::Tensor& tensor) {
      return mask.defined() ? tensor.view(mask.sizes()) : tensor;
    };
    const at::Tensor target = shaped(scores);
    Work work(target);
    Value score = work.read(shaped(std::exchange(products, {}))) * scale;
    if (mask.defined()) {
      score = score + work.read(mask, out.scalar_type());
    } else if (is_causal) {
      const Value row = work.coordinate(1);
      score = where(work.coordinate(2) > row, constant(score, -INFINITY), score);
    }
    work.submit(target, score);
    write_safe_softmax(weights, scores, 2);
  }
  multiply_matrices(out, weights, value, 1, 0);
}

auto attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
               const OptionalTensor& bias, double dropout, bool is_causal,
               bool /*return_debug_mask*/, std::optional<double> given_scale) {
  const engine::Call call("scaled_dot_product_attention");
  const c10::impl::ExcludeDispatchKeyGuard plain(c10::DispatchKey::AutocastPrivateUse1);
  TORCH_CHECK(dropout == 0 && query.dim() == 4,
              "The ext device's fused attention takes 4 dimensions and no dropout");
  const double scale = given_scale.value_or(1 / std::sqrt(query.size(3)));
  const int64_t batch = query.size(0);
  const int64_t heads = query.size(1);
  const at::Tensor mask = bias && bias->defined()
                              ? bias->expand({batch, heads, query.size(2), key.size(2)})
                              : at::Tensor();
  at::Tensor out =
      create_result(query.sizes(), dense_strides_of(query), query.scalar_type(), query.device());

  // Heads that are side by side in memory make no one batch with the sequences. Large ones are
  // taken in turn, which spares copies.
  constexpr int64_t kScoresWorthATurn = 1 << 16;
  if (batch > 1 && !query.is_contiguous() &&
      batch * query.size(2) * key.size(2) >= kScoresWorthATurn) {
    const at::Tensor by_head = create_result({heads, batch, query.size(2), query.size(3)}, {},
                                             out.scalar_type(), out.device());
    for (int64_t head = 0; head < heads; ++head) {
      attend(by_head[head], query.select(1, head), key.select(1, head), value.select(1, head),
             mask.defined() ? mask.select(1, head) : mask, is_causal, scale);
    }
    out.copy_(by_head.transpose(0, 1));
  } else {
    const at::Tensor flat =
        out.is_contiguous() ? out : create_result(out.sizes(), {}, out.scalar_type(), out.device());
    attend(flat.flatten(0, 1), query.flatten(0, 1), key.flatten(0, 1), value.flatten(0, 1), mask,
           is_causal, scale);
    out.copy_(flat);
  }
  // The rest would serve a backward pass.
  const at::Tensor none;
  return std::tuple(std::move(out), none, none, none, c10::SymInt(0), c10::SymInt(0), none, none,
                    none);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_boxed(library, {"_safe_softmax"}, safe_softmax);
  library.impl("_scaled_dot_product_fused_attention_overrideable", attention);
  at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(choose_kernel);
}

}  // namespace
}  // namespace ext::aten
