// Hinge losses over many classes, and their gradients.
#include <ATen/TensorOperators.h>
#include <ATen/core/Reduction.h>
#include <ATen/native/LossMulti.h>
#include <ATen/ops/arange.h>

#include "aten/indexing/indices.h"
#include "aten/reductions/reducing.h"
#include "aten/support/boxed.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

// A loss over [samples, classes], which is each sample's total over the count of classes.
struct Margins {
  int64_t samples = 0;
  int64_t classes = 0;
  at::Tensor scores;  // in float for half types

  void take(const at::Tensor& self, const at::Tensor& target) {
    check_dtype("margin_loss", Dtypes::Floating, self.scalar_type());
    TORCH_CHECK(target.scalar_type() == at::kLong, "expected scalar type Long but found ",
                target.scalar_type());
    scores = self.reshape({samples, classes}).to(real_type_for(self));
  }
  at::Tensor create(at::IntArrayRef sizes) const {
    return create_result(sizes, {}, scores.scalar_type(), scores.device());
  }
  void write_loss(Outputs& outputs, const at::Tensor& self, const at::Tensor& totals,
                  int64_t reduction, bool is_batch) const {
    const at::Tensor each = totals.view(-1) / classes;
    const at::Tensor loss = reduction == at::Reduction::Mean               ? each.mean()
                            : reduction == at::Reduction::None && is_batch ? each
                                                                           : each.sum();
    outputs.prepare(0, loss.sizes(), {}, self.options()).copy_(loss);
  }
  // The gradient of each sample's total.
  at::Tensor slopes(const at::Tensor& gradient, int64_t reduction) const {
    return gradient.reshape({-1, 1}).expand({samples, 1}).to(scores.scalar_type()) /
           (reduction == at::Reduction::Mean ? samples * classes : classes);
  }
};

struct OneLabel : Margins {
  OneLabel(const at::Tensor& self, const at::Tensor& target, const at::Scalar& p,
           const at::Scalar& margin, const std::optional<at::Tensor>& weight)
      : is_squared(p.toInt() == 2) {
    TORCH_CHECK(p.toInt() == 1 || is_squared, "only p == 1 and p == 2 supported");
    at::native::multi_margin_loss_shape_check(samples, classes, self.dim(), self, target, weight);
    take(self, target);
    labels = target.reshape({samples, 1});
    shifts = create(labels.sizes());
    weights = create(labels.sizes());
    Work work(shifts);
    const Value label = work.read(labels);
    raise_if((label < 0) | (label >= work.integer(classes)), "target out of range");
    work.write(weights,
               weight ? take_along(work, weight->reshape(-1), {1}, 0, label) : work.integer(1));
    work.submit(shifts, margin.toDouble() - take_along(work, scores, labels.sizes(), 1, label));
  }

  // How far another class is within the margin, or 0.
  Value violation(Work& work) const {
    const Value x = work.read(scores);
    const Value gap = work.read(shifts) + x;
    return where((gap > 0) & !is_label(work), gap, 0);
  }
  Value is_label(Work& work) const {
    const Value label = work.read(labels);
    return label == work.coordinate(1);
  }
  at::Tensor total(c10::function_ref<Value(Work&)> term) const {
    return reduce_keeping_dims(Reducer::Sum, scores, DimMask().set(1), scores.scalar_type(), term);
  }

  bool is_squared;
  at::Tensor labels;
  at::Tensor shifts;
  at::Tensor weights;
};

void multi_margin_loss(Outputs& outputs, const at::Tensor& self, const at::Tensor& target,
                       const at::Scalar& p, const at::Scalar& margin,
                       const std::optional<at::Tensor>& weight, int64_t reduction) {
  const OneLabel loss(self, target, p, margin, weight);
  const at::Tensor totals = loss.total([&](Work& work) {
    const Value gap = loss.violation(work);
    return loss.is_squared ? gap * gap : gap;
  });
  loss.write_loss(outputs, self, totals * loss.weights, reduction, target.dim() > 0);
}

void multi_margin_loss_backward(Outputs& outputs, const at::Tensor& gradient,
                                const at::Tensor& self, const at::Tensor& target,
                                const at::Scalar& p, const at::Scalar& margin,
                                const std::optional<at::Tensor>& weight, int64_t reduction) {
  const OneLabel loss(self, target, p, margin, weight);
  const auto slope = [&](Work& work) {
    const Value gap = loss.violation(work);
    return loss.is_squared ? gap * 2 : where(gap > 0, 1, gap);
  };
  const at::Tensor totals = loss.total(slope);
  const at::Tensor factors = loss.slopes(gradient, reduction) * loss.weights;
  const at::Tensor result = loss.create(loss.scores.sizes());
  Work work(result);
  const Value of_others = slope(work);
  const Value own = where(loss.is_label(work), -work.read(totals), of_others);
  work.submit(result, own * work.read(factors));
  outputs.prepare(0, self.sizes(), {}, self.options()).copy_(result.view(self.sizes()));
}

// A sample's labels end at the first negative one.
struct ManyLabels : Margins {
  ManyLabels(const at::Tensor& self, const at::Tensor& target) {
    at::native::multilabel_margin_loss_shape_check(samples, classes, self.dim(), self, target);
    take(self, target);
    const at::Tensor given = target.reshape(scores.sizes());
    const at::Tensor counts =
        reduce_keeping_dims(Reducer::Min, given, DimMask().set(1), at::kLong, [&](Work& work) {
          const Value label = work.read(given);
          raise_if((label < -1) | (label >= work.integer(classes)),
                   "argument #2 'target' is out of range");
          return where(label < 0, work.coordinate(1), work.integer(classes));
        });
    // Worth a wait, since the lists are usually far shorter than they could be.
    const int64_t longest = std::max<int64_t>(samples > 0 ? counts.max().item<int64_t>() : 0, 1);
    labels = create_result({samples, longest}, {}, at::kLong, self.device());
    shifts = create(labels.sizes());
    Work work(labels);
    const Value is_listed = work.coordinate(1) < work.read(counts);
    const Value label = where(is_listed, work.read(given.narrow(1, 0, longest)), 0);
    work.write(labels, label);
    work.submit(shifts, where(is_listed, 1 - take_along(work, scores, labels.sizes(), 1, label),
                              -engine::kInfinity));
    is_label =
        create(scores.sizes())
            .zero_()
            .scatter_reduce_(
                1, labels,
                counts.gt(at::arange(longest, labels.options())).to(scores.scalar_type()), "amax");
    others = scores.where(is_label == 0, -engine::kInfinity);
  }

  // Adds up a function of the positive violations, over some of [samples, labels, classes].
  at::Tensor total(DimMask dims, bool only_counts) const {
    const at::Tensor pairs = others.unsqueeze(1).expand({-1, labels.size(1), -1});
    at::Tensor result = create_reduced(pairs, dims, scores.scalar_type());
    Work work(pairs, {3, 2, 1});
    const Value shift = work.read(shifts.unsqueeze(2));
    const Value gap = shift + work.read(pairs);
    work.submit(result, work.reduce(Reducer::Sum,
                                    where(gap > 0, only_counts ? constant(gap, 1) : gap, 0), dims));
    return result;
  }

  at::Tensor labels;
  at::Tensor shifts;
  at::Tensor is_label;
  at::Tensor others;
};

void multilabel_margin_loss(Outputs& outputs, const at::Tensor& self, const at::Tensor& target,
                            int64_t reduction) {
  const ManyLabels loss(self, target);
  loss.write_loss(outputs, self, loss.total(DimMask().set(1).set(2), /*only_counts=*/false),
                  reduction, self.dim() > 1);
  outputs.prepare(1, target.sizes(), {}, self.options()).copy_(loss.is_label.view(target.sizes()));
}

void multilabel_margin_loss_backward(Outputs& outputs, const at::Tensor& gradient,
                                     const at::Tensor& self, const at::Tensor& target,
                                     int64_t reduction) {
  const ManyLabels loss(self, target);
  const at::Tensor counts = loss.total(DimMask().set(1), /*only_counts=*/true).squeeze(1);
  counts.scatter_add_(1, loss.labels,
                      -loss.total(DimMask().set(2), /*only_counts=*/true).squeeze(2));
  outputs.prepare(0, self.sizes(), {}, self.options())
      .copy_((counts * loss.slopes(gradient, reduction)).view(self.sizes()));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"multi_margin_loss", "", "multi_margin_loss.out"}, boxed(multi_margin_loss));
  define(library, backward_of("multi_margin_loss"), boxed(multi_margin_loss_backward));
  define(library, {"multilabel_margin_loss_forward", "", "multilabel_margin_loss_forward.output"},
         boxed(multilabel_margin_loss));
  define(library, backward_of("multilabel_margin_loss"), boxed(multilabel_margin_loss_backward));
}

}  // namespace
}  // namespace ext::aten
