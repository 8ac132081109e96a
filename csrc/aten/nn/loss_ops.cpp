// Losses and their gradients.
#include <ATen/core/Reduction.h>
#include <ATen/core/Tensor.h>
#include <ATen/native/BinaryOps.h>
#include <ATen/native/PointwiseOps.h>
#include <ATen/ops/mse_loss_native.h>
#include <ATen/ops/nll_loss_backward_meta.h>
#include <ATen/ops/nll_loss_forward_meta.h>
#include <ATen/ops/smooth_l1_loss_native.h>

#include "aten/elementwise/pointwise.h"
#include "aten/indexing/indices.h"
#include "aten/support/boxed.h"
#include "aten/support/meta.h"
#include "aten/support/results.h"
#include "aten/support/shapes.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

using namespace at::meta;
using OptionalTensor = std::optional<at::Tensor>;

// The first two inputs are the prediction and its target; a third is the gradient.
void of_difference(at::TensorIteratorBase& iterator, c10::function_ref<Value(Value)> formula) {
  Pointwise work(iterator, "loss", Dtypes::Floating);
  const Value prediction = widen(work.input(0));
  const Value result = formula(prediction - widen(work.input(1)));
  work.finish(iterator.ninputs() > 2 ? result * widen(work.input(2)) : result);
}

Value clamped(Value x, double limit) {
  return minimum(maximum(x, constant(x, -limit)), constant(x, limit));
}

void supply_difference_losses() {
  using namespace at::native;
  mse_stub.set_privateuse1_dispatch_ptr([](at::TensorIteratorBase& iterator) {
    of_difference(iterator, [](Value error) { return error * error; });
  });
  mse_backward_stub.set_privateuse1_dispatch_ptr(
      [](at::TensorIterator& iterator, const at::Scalar& scale) {
        of_difference(iterator, [&](Value error) { return error * scale.toDouble(); });
      });
  smooth_l1_stub.set_privateuse1_dispatch_ptr([](at::TensorIteratorBase& iterator, double beta) {
    of_difference(iterator, [&](Value error) {
      return where(abs(error) < beta, error * error * 0.5 / beta, abs(error) - 0.5 * beta);
    });
  });
  smooth_l1_backward_stub.set_privateuse1_dispatch_ptr(
      [](at::TensorIterator& iterator, const at::Scalar& scale, double beta) {
        of_difference(iterator,
                      [&](Value error) { return clamped(error / beta, 1) * scale.toDouble(); });
      });
  huber_stub.set_privateuse1_dispatch_ptr([](at::TensorIterator& iterator, double delta) {
    of_difference(iterator, [&](Value error) {
      return where(abs(error) < delta, error * error * 0.5, (abs(error) - 0.5 * delta) * delta);
    });
  });
  huber_backward_stub.set_privateuse1_dispatch_ptr([](at::TensorIterator& iterator,
                                                      const at::Scalar& scale, double delta) {
    of_difference(iterator, [&](Value error) { return clamped(error, delta) * scale.toDouble(); });
  });
}

template <class Structured, class... Options>
void difference_loss(Outputs& outputs, const at::Tensor& self, const at::Tensor& target,
                     int64_t reduction, Options... options) {
  Inferred<Structured> op(outputs);
  op.meta(self, target, reduction, options...);
  op.impl(self, target, reduction, options..., outputs[0]);
}

at::Tensor wide_like(const at::Tensor& tensor) {
  return create_result(tensor.sizes(), dense_strides_of(tensor), real_type_for(tensor),
                       tensor.device());
}

void binary_cross_entropy(Outputs& outputs, const at::Tensor& self, const at::Tensor& target,
                          const OptionalTensor& weight, int64_t reduction) {
  TORCH_CHECK(self.dtype() == target.dtype(), "Found dtype ", target.scalar_type(),
              " but expected ", self.scalar_type());
  check_dtype("binary_cross_entropy", Dtypes::Floating, self.scalar_type());
  at::Tensor losses = wide_like(self);
  Work work(losses);
  const Value p = widen(work.read(self));
  const Value wanted = widen(work.read(target.reshape(self.sizes())));
  raise_if(!((p >= 0) & (p <= 1)), "all elements of input should be between 0 and 1");
  raise_if(!((wanted >= 0) & (wanted <= 1)), "all elements of target should be between 0 and 1");
  const Value floor = constant(p, -100);
  const Value missed = (wanted - 1) * maximum(log1p(-p), floor);
  work.submit(losses, missed - wanted * maximum(log(p), floor));
  losses = weight ? losses.mul_(*weight) : losses;
  losses = reduction == at::Reduction::Mean  ? losses.mean()
           : reduction == at::Reduction::Sum ? losses.sum()
                                             : losses;
  outputs.prepare(0, losses.sizes(), losses.strides(), self.options()).copy_(losses);
}

void binary_cross_entropy_backward(Outputs& outputs, const at::Tensor& gradient,
                                   const at::Tensor& self, const at::Tensor& target,
                                   const OptionalTensor& weight, int64_t reduction) {
  const at::Tensor& out = outputs.prepare(0, self.sizes(), dense_strides_of(self), self.options());
  Work work(out);
  const Value p = widen(work.read(self));
  const Value error = p - widen(work.read(target.reshape(self.sizes())));
  Value slope = widen(work.read(gradient.expand(self.sizes()))) * error;
  slope = slope / maximum((1 - p) * p, constant(p, 1e-12F));
  slope = weight ? slope * cast(work.read(weight->expand(self.sizes())), p.dtype) : slope;
  work.submit(out,
              reduction == at::Reduction::Mean ? slope / static_cast<double>(self.numel()) : slope);
}

// Each sample's class and its weight, which is 0 for the ignored class.
struct Label {
  Value is_counted;
  Value index;
  Value weight;

  Label(Work& work, const at::Tensor& scores, const at::Tensor& target,
        const OptionalTensor& weights, int64_t ignored) {
    const Value given = work.read(target, at::kLong);
    is_counted = given != work.integer(ignored);
    index = where(is_counted, given, 0);
    const at::Tensor row = weights ? weights->reshape(-1) : at::Tensor();
    Displacement place(work, "nll_loss", engine::Fault::Index, /*wraps=*/false);
    place.add(index, scores.size(1), weights ? row.stride(0) : 1);
    const Value own =
        widen(weights ? place.gather(row, {}, {}) : work.number(1, scores.scalar_type()));
    weight = where(is_counted, own, 0);
  }
};

// The scores are [samples, classes, ...], and the target lacks the classes.
void nll_loss_of(Outputs& outputs, const at::Tensor& scores, const at::Tensor& target,
                 const OptionalTensor& weight, int64_t reduction, int64_t ignored) {
  check_dtype("nll_loss", Dtypes::Floating, scores.scalar_type());
  TORCH_CHECK(!weight || weight->dtype() == scores.dtype(), "expected scalar type ",
              scores.scalar_type(), " but found ", weight->scalar_type());
  const at::Tensor labels = target.unsqueeze(1);
  const at::ScalarType type = real_type_for(scores);
  const at::Tensor losses = create_result(labels.sizes(), {}, type, scores.device());
  const at::Tensor weights = create_result(labels.sizes(), {}, type, scores.device());
  if (labels.numel() > 0) {
    Work work(losses);
    const Label label(work, scores, labels, weight, ignored);
    const Value score = widen(take_along(work, scores, labels.sizes(), 1, label.index));
    work.write(weights, label.weight);
    work.submit(losses, where(label.is_counted, -score * label.weight, 0));
  }
  if (reduction == at::Reduction::None && outputs[0].dim() > 0) {
    outputs[0].copy_(losses.squeeze(1));
    outputs[1].zero_();
  } else {
    const at::Tensor total = weights.sum();
    outputs[0].copy_(reduction == at::Reduction::Mean ? losses.sum().div_(total) : losses.sum());
    outputs[1].copy_(total);
  }
}

void nll_gradient_of(const at::Tensor& out, const at::Tensor& gradient, const at::Tensor& target,
                     const OptionalTensor& weight, int64_t reduction, int64_t ignored,
                     const at::Tensor& total_weight) {
  if (out.numel() == 0) {
    return;
  }
  // Worked out for each sample, and not again for each of its classes.
  const at::Tensor labels = target.unsqueeze(1);
  const at::Tensor slopes = create_result(labels.sizes(), {}, out.scalar_type(), out.device());
  Work each(slopes);
  const Label label(each, out, labels, weight, ignored);
  const Value incoming = widen(
      each.read(gradient.numel() == 1 ? gradient.reshape({}) : gradient.reshape(labels.sizes())));
  const Value slope =
      -label.weight *
      (reduction == at::Reduction::Mean ? incoming / widen(each.read(total_weight)) : incoming);
  each.submit(slopes, where(label.is_counted, slope, 0));
  Work work(out);
  const Value is_label = work.read(labels, at::kLong) == work.coordinate(1);
  work.submit(out, where(is_label, work.read(slopes), 0));
}

at::Tensor as_batch(const at::Tensor& scores) {
  return scores.dim() == 1 ? scores.unsqueeze(0) : scores;
}

void nll_loss(Outputs& outputs, const at::Tensor& self, const at::Tensor& target,
              const OptionalTensor& weight, int64_t reduction, int64_t ignored) {
  Inferred<structured_nll_loss_forward>(outputs).meta(self, target, as_ref(weight), reduction,
                                                      ignored);
  nll_loss_of(outputs, as_batch(self), at_least_1d(target), weight, reduction, ignored);
}

void nll_loss_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                       const at::Tensor& target, const OptionalTensor& weight, int64_t reduction,
                       int64_t ignored, const at::Tensor& total_weight) {
  Inferred<structured_nll_loss_backward>(outputs).meta(gradient, self, target, as_ref(weight),
                                                       reduction, ignored, total_weight);
  nll_gradient_of(as_batch(outputs[0]), gradient, at_least_1d(target), weight, reduction, ignored,
                  total_weight);
}

void check_images(const at::Tensor& self, const at::Tensor& target, const OptionalTensor& weight) {
  TORCH_CHECK(
      target.dim() == 3,
      "only batches of spatial targets supported (3D tensors) but got targets of dimension: ",
      target.dim());
  TORCH_CHECK(self.dim() == 4,
              "only batches of spatial inputs supported (4D tensors), but got input of dimension: ",
              self.dim());
  TORCH_CHECK(target.scalar_type() == at::kLong || target.scalar_type() == at::kByte,
              "expected scalar type Long but found ", target.scalar_type());
  TORCH_CHECK(!weight || weight->numel() == self.size(1),
              "weight tensor should be defined either for all or no classes");
  TORCH_CHECK(self.size(0) == target.size(0) && self.sizes().slice(2) == target.sizes().slice(1),
              "size mismatch (got input: ", self.sizes(), " , target: ", target.sizes());
}

void nll_loss2d(Outputs& outputs, const at::Tensor& self, const at::Tensor& target,
                const OptionalTensor& weight, int64_t reduction, int64_t ignored) {
  check_images(self, target, weight);
  outputs.prepare(0, reduction == at::Reduction::None ? target.sizes() : at::IntArrayRef(), {},
                  self.options());
  outputs.prepare(1, {}, {}, self.options());
  nll_loss_of(outputs, self, target, weight, reduction, ignored);
}

void nll_loss2d_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self,
                         const at::Tensor& target, const OptionalTensor& weight, int64_t reduction,
                         int64_t ignored, const at::Tensor& total_weight) {
  check_images(self, target, weight);
  nll_gradient_of(outputs.prepare(0, self.sizes(), {}, self.options()), gradient, target, weight,
                  reduction, ignored, total_weight);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  supply_difference_losses();
  define(library, {"mse_loss", "", "mse_loss.out"},
         boxed(+[](Outputs& outputs, const at::Tensor& self, const at::Tensor& target,
                   int64_t reduction) {
           difference_loss<at::native::structured_mse_loss_out>(outputs, self, target, reduction);
         }));
  define(library, {"smooth_l1_loss", "", "smooth_l1_loss.out"},
         boxed(+[](Outputs& outputs, const at::Tensor& self, const at::Tensor& target,
                   int64_t reduction, double beta) {
           difference_loss<at::native::structured_smooth_l1_loss_out>(outputs, self, target,
                                                                      reduction, beta);
         }));
  define(library, {"mse_loss_backward", "", "mse_loss_backward.grad_input"}, SharedWithCpu());
  define(library, {"", "", "smooth_l1_loss_backward.grad_input"}, SharedWithCpu());
  define(library, {"huber_loss", "", "huber_loss.out"}, SharedWithCpu());
  define(library, {"", "", "huber_loss_backward.out"}, SharedWithCpu());
  define(library, {"binary_cross_entropy", "", "binary_cross_entropy.out"},
         boxed(binary_cross_entropy));
  define(library, {"binary_cross_entropy_backward", "", "binary_cross_entropy_backward.grad_input"},
         boxed(binary_cross_entropy_backward));
  define(library, {"nll_loss_forward", "", "nll_loss_forward.output"}, boxed(nll_loss));
  define(library, {"nll_loss_backward", "", "nll_loss_backward.grad_input"},
         boxed(nll_loss_backward));
  define(library, {"nll_loss2d_forward", "", "nll_loss2d_forward.output"}, boxed(nll_loss2d));
  define(library, {"nll_loss2d_backward", "", "nll_loss2d_backward.grad_input"},
         boxed(nll_loss2d_backward));
}

}  // namespace
}  // namespace ext::aten
