// The optimizers' `fused=True` steps, and GradScaler's. The `_foreach` operators need no kernels:
// ATen runs them tensor by tensor, and the window fuses the result.
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

#include "aten/support/define.h"
#include "aten/support/results.h"
#include "aten/support/work.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

using at::TensorList;
using OptionalTensor = std::optional<at::Tensor>;

// A learning rate is a number, or a tensor on the device or on the CPU.
Value wide_number(Work& work, double number) { return work.number(number, at::kDouble); }
Value wide_number(Work& work, const at::Tensor& number) {
  return work.read(number.reshape({}), at::kDouble);
}

// What depends on the step alone is worked out once, and not for each element.
at::Tensor of_step(const at::Tensor& step, c10::function_ref<Value(Work&, Value)> formula) {
  at::Tensor result = create_result({}, {}, at::kDouble, step.device());
  Work work(result);
  work.submit(result, formula(work, wide_number(work, step)));
  return result;
}

void check_lengths(TensorList parameters, std::initializer_list<TensorList> others) {
  for (const TensorList other : others) {
    TORCH_CHECK(other.size() == parameters.size(), "A fused optimizer step on ", parameters.size(),
                " parameters got a list of ", other.size(), " tensors");
  }
}

// One parameter's step. Half types compute in float. Nothing changes if GradScaler found an
// overflow.
class Update {
 public:
  Update(const at::Tensor& parameter, const OptionalTensor& found_overflow)
      : parameter_(parameter), work_(parameter) {
    check_dtype("fused optimizer", Dtypes::Floating, parameter.scalar_type());
    if (found_overflow && found_overflow->defined()) {
      is_skipped_ = wide_number(work_, *found_overflow) == 1;
    }
  }

  Value get(const at::Tensor& tensor) {
    TORCH_CHECK(tensor.sizes() == parameter_.sizes() && tensor.device() == parameter_.device(),
                "A parameter of sizes ", parameter_.sizes(), " on ", parameter_.device(),
                " cannot have a gradient or state of sizes ", tensor.sizes(), " on ",
                tensor.device());
    return work_.read(tensor, type());
  }
  Value number(const auto& value) { return cast(wide_number(work_, value), to_dtype(type())); }
  Value set(const at::Tensor& tensor, Value value) {
    work_.write(tensor, is_skipped_ ? where(*is_skipped_, get(tensor), value) : value);
    return value;
  }
  // Unscales the gradient in place.
  Value gradient(const at::Tensor& tensor, const OptionalTensor& scale, bool maximize) {
    Value slope = get(tensor);
    if (scale && scale->defined()) {
      slope = set(tensor, slope / number(*scale));
    }
    return maximize ? -slope : slope;
  }
  void finish(Value value) {
    set(parameter_, value);
    work_.submit();
  }

 private:
  at::ScalarType type() const { return real_type_for(parameter_); }

  const at::Tensor& parameter_;
  Work work_;
  std::optional<Value> is_skipped_;
};

Value with_decay(Value slope, Value parameter, double decay) {
  return decay == 0 ? slope : slope + parameter * decay;
}

template <class Rate>
void sgd(TensorList parameters, TensorList gradients, TensorList velocities, double decay,
         double momentum, Rate rate, double dampening, bool nesterov, bool maximize,
         bool is_first_step, const OptionalTensor& scale, const OptionalTensor& found_overflow) {
  check_lengths(parameters, {gradients, momentum == 0 ? parameters : velocities});
  for (size_t i = 0; i < parameters.size(); ++i) {
    Update update(parameters[i], found_overflow);
    const Value x = update.get(parameters[i]);
    Value slope = with_decay(update.gradient(gradients[i], scale, maximize), x, decay);
    if (momentum != 0) {
      Value velocity = slope;
      if (!is_first_step) {
        velocity = update.get(velocities[i]) * momentum;
        velocity = velocity + slope * (1 - dampening);
      }
      update.set(velocities[i], velocity);
      slope = nesterov ? slope + velocity * momentum : velocity;
    }
    update.finish(x - slope * update.number(rate));
  }
}

template <class Rate>
void adagrad(TensorList parameters, TensorList gradients, TensorList sums, TensorList steps,
             Rate rate, double rate_decay, double decay, double epsilon, bool maximize,
             const OptionalTensor& scale, const OptionalTensor& found_overflow) {
  check_lengths(parameters, {gradients, sums, steps});
  for (size_t i = 0; i < parameters.size(); ++i) {
    const at::Tensor step_size = of_step(steps[i], [&](Work& work, Value step) {
      const Value slowing = (step - 1) * rate_decay + 1;
      return wide_number(work, rate) / slowing;
    });
    Update update(parameters[i], found_overflow);
    const Value x = update.get(parameters[i]);
    const Value slope = with_decay(update.gradient(gradients[i], scale, maximize), x, decay);
    const Value square = slope * slope;
    const Value spread = sqrt(update.set(sums[i], update.get(sums[i]) + square)) + epsilon;
    update.finish(x - update.number(step_size) * slope / spread);
  }
}

Value bias_correction(double beta, Value step) {
  return 1 - apply(Op::Pow, {constant(step, beta), step});
}

// AdamW decays the parameter itself, and not by way of the gradient.
template <class Rate, bool kAdamW>
void adam(TensorList parameters, TensorList gradients, TensorList means, TensorList squares,
          TensorList largest_squares, TensorList steps, Rate rate, double beta1, double beta2,
          double decay, double epsilon, bool amsgrad, bool maximize, const OptionalTensor& scale,
          const OptionalTensor& found_overflow) {
  check_lengths(parameters, {gradients, means, squares, amsgrad ? largest_squares : means, steps});
  for (size_t i = 0; i < parameters.size(); ++i) {
    const at::Tensor step_size = of_step(steps[i], [&](Work& work, Value step) {
      const Value correction = bias_correction(beta1, step);
      return wide_number(work, rate) / correction;
    });
    const at::Tensor correction =
        of_step(steps[i], [&](Work&, Value step) { return sqrt(bias_correction(beta2, step)); });
    Update update(parameters[i], found_overflow);
    Value x = update.get(parameters[i]);
    const Value slope =
        with_decay(update.gradient(gradients[i], scale, maximize), x, kAdamW ? 0 : decay);
    x = kAdamW ? x * (1 - update.number(rate) * decay) : x;
    Value mean = update.get(means[i]);
    mean = update.set(means[i], mean + (slope - mean) * (1 - beta1));
    Value square = update.get(squares[i]) * beta2;
    square = update.set(squares[i], square + slope * (1 - beta2) * slope);
    if (amsgrad) {
      square = update.set(largest_squares[i], maximum(update.get(largest_squares[i]), square));
    }
    const Value root = sqrt(square);
    const Value spread = root / update.number(correction) + epsilon;
    update.finish(x - update.number(step_size) * mean / spread);
  }
}

void unscale(at::TensorList gradients, at::Tensor& found_overflow,
             const at::Tensor& inverse_scale) {
  for (const at::Tensor& gradient : gradients) {
    found_overflow.masked_fill_(gradient.isfinite().all().logical_not(), 1);
    gradient.mul_(inverse_scale.reshape({}));
  }
}

at::Tensor& update_scale(at::Tensor& scale, at::Tensor& good_steps,
                         const at::Tensor& found_overflow, double growth, double backoff,
                         int64_t interval) {
  const at::Tensor overflowed = found_overflow.reshape({}) != 0;
  const at::Tensor is_due = good_steps.add_(1).reshape({}) == interval;
  const at::Tensor grown = scale * growth;
  scale.copy_((scale * backoff).where(overflowed, grown.where(is_due & grown.isfinite(), scale)));
  good_steps.masked_fill_(overflowed | is_due, 0);
  return scale;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_fused_sgd_"}, sgd<double>);
  define(library, {"_fused_sgd_.tensor_lr"}, sgd<const at::Tensor&>);
  define(library, {"_fused_adagrad_"}, adagrad<double>);
  define(library, {"_fused_adagrad_.tensor_lr"}, adagrad<const at::Tensor&>);
  define(library, {"_fused_adam_"}, adam<double, false>);
  define(library, {"_fused_adam_.tensor_lr"}, adam<const at::Tensor&, false>);
  define(library, {"_fused_adamw_"}, adam<double, true>);
  define(library, {"_fused_adamw_.tensor_lr"}, adam<const at::Tensor&, true>);
  define(library, {"_amp_foreach_non_finite_check_and_unscale_"}, unscale);
  define(library, {"_amp_update_scale_"}, update_scale);
}

}  // namespace
}  // namespace ext::aten
