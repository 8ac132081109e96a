// Rounding to a grid of integers and back, for quantization-aware training.
#include <ATen/native/quantized/FakeQuantAffine.h>

#include "aten/support/boxed.h"
#include "aten/support/devices.h"
#include "aten/support/iterated.h"
#include "aten/support/results.h"
#include "aten/support/shapes.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

Value rounded(Value x) { return apply(Op::Round, {x}); }

// The scale is a float whatever the tensor's dtype.
struct Levels {
  Value scale;
  Value zero;
  double lowest;
  double highest;

  // A zero point that need not be whole is added before the rounding.
  Value level_of(Value x, bool adds_first) const {
    const Value inverse = cast(1 / scale, x.dtype);
    const Value offset = cast(zero, x.dtype);
    return adds_first ? rounded(mul_add(x, inverse, offset)) : rounded(x * inverse) + offset;
  }
  Value holds(Value level) const { return (level >= lowest) & (level <= highest); }
  // NaN takes the lowest level.
  Value steps_to(Value level) const {
    return minimum(where(level > lowest, level, lowest), constant(level, highest)) -
           cast(zero, level.dtype);
  }
  Value value_at(Value level) const { return cast(steps_to(level), DType::Float32) * scale; }
};

// Of an element, where `is_enabled` holds.
void quantize(Work& work, const at::Tensor& out, const at::Tensor& mask, const at::Tensor& self,
              const Levels& levels, std::optional<Value> is_enabled = {}) {
  check_dtype("fake_quantize", Dtypes::Floating, self.scalar_type());
  const Value x = widen(work.read(self));
  const Value level = levels.level_of(x, /*adds_first=*/false);
  const Value result = cast(levels.value_at(level), x.dtype);
  work.write(mask, is_enabled ? levels.holds(level) | !*is_enabled : levels.holds(level));
  work.submit(out, is_enabled ? where(*is_enabled, result, x) : result);
}

Levels levels_of(Work& work, float scale, int64_t zero, int64_t lowest, int64_t highest) {
  return {work.cast_number(scale, at::kFloat), work.cast_number(zero, at::kFloat),
          static_cast<double>(lowest), static_cast<double>(highest)};
}

Levels levels_of(Value scale, Value zero, int64_t lowest, int64_t highest) {
  return {cast(scale, DType::Float32), cast(zero, DType::Float32), static_cast<double>(lowest),
          static_cast<double>(highest)};
}

void quantize_tensor(at::Tensor& out, at::Tensor& mask, const at::Tensor& self, float scale,
                     int64_t zero, int64_t lowest, int64_t highest) {
  Work work(out);
  quantize(work, out, mask, self, levels_of(work, scale, zero, lowest, highest));
}

void quantize_tensor_by_tensors(at::Tensor& out, at::Tensor& mask, const at::Tensor& self,
                                const at::Tensor& scale, const at::Tensor& zero,
                                const at::Tensor& is_enabled, int64_t lowest, int64_t highest) {
  Work work(out);
  const Value step = work.read(scale.reshape({}));
  const Levels levels = levels_of(step, work.read(zero.reshape({}), at::kInt), lowest, highest);
  quantize(work, out, mask, self, levels, work.read(is_enabled.reshape({}), at::kBool));
}

void quantize_channels(at::TensorIterator& values, at::TensorIterator& mask, int64_t lowest,
                       int64_t highest) {
  check_dtype("fake_quantize", Dtypes::Floating, values.dtype());
  for (const at::TensorIterator* iterator : {&values, &mask}) {
    Iterated work(*iterator);
    const Value x = widen(work.operand(1));
    const Value scale = work.operand(2);
    const Value zero = work.operand(3);
    const Levels levels = levels_of(scale, zero, lowest, highest);
    const Value level = levels.level_of(x, is_floating(zero.dtype));
    work.finish(iterator == &mask ? levels.holds(level)
                                  : levels.steps_to(level) * cast(levels.scale, x.dtype));
  }
}

// The iterator writes the gradients of x, the scale and the zero point. It reads x and the
// result's.
void learn_levels(const at::TensorIterator& iterator, Iterated& work, const Levels& levels,
                  float factor) {
  const Value x = cast(work.operand(3), DType::Float32);
  const Value gradient = cast(work.operand(4), DType::Float32);
  const Value level = levels.level_of(x, /*adds_first=*/true);
  const Value holds = levels.holds(level);
  const Value by_scale = where(holds, gradient * (levels.value_at(level) - x) * (1 / levels.scale),
                               gradient * levels.steps_to(level));
  const auto store = [&](int operand, Value value) {
    work.store(view_as(iterator.tensor_base(operand), work.sizes(), work.strides(operand)), value);
  };
  store(1, by_scale * factor);
  store(2, where(holds, 0, -gradient * levels.scale * factor));
  work.finish(gradient * cast(holds, x.dtype));
}

// The levels that span a range and 0, as FBGEMM chooses them.
Levels levels_spanning(Value low, Value high, int64_t lowest, int64_t highest, bool is_symmetric) {
  constexpr float kSmallestScale = 6.1e-5F;
  const auto count = static_cast<double>(highest - lowest);
  const Value is_centred = (low < 0) & (high > 0) & constant(low == 0, is_symmetric);
  const double above = std::floor(count / 2);
  const Value step = maximum(low / -(above + 1), high / above);
  low = minimum(where(is_centred, step * -(above + 1), low), constant(low, 0));
  high = maximum(where(is_centred, step * above, high), constant(high, 0));
  const auto wide = [](Value x) { return cast(x, DType::Float64); };
  const Value even = cast((wide(high) - wide(low)) / count, DType::Float32);
  const Value scale = where(is_finite(1 / even), even, 0.1);
  // A scale that is raised keeps the zero point.
  const Value below_zero = wide(low) / wide(scale);
  const Value above_zero = wide(high) / wide(scale);
  const Value from_nearer_end =
      where(abs(below_zero) + std::abs(lowest) < above_zero + std::abs(highest),
            lowest - below_zero, highest - above_zero);
  const Value zero = where(is_centred, std::ceil(static_cast<double>(lowest + highest) / 2),
                           rounded(from_nearer_end));
  return levels_of(maximum(scale, constant(scale, kSmallestScale)),
                   minimum(maximum(zero, constant(zero, lowest)), constant(zero, highest)), lowest,
                   highest);
}

// The two switches stay on the device, so nothing waits.
std::tuple<at::Tensor, at::Tensor> observe_and_quantize(
    const at::Tensor& self, const at::Tensor& observes, const at::Tensor& quantizes,
    at::Tensor& running_min, at::Tensor& running_max, at::Tensor& scale, at::Tensor& zero,
    double rate, int64_t lowest, int64_t highest, int64_t axis, bool by_channel,
    bool is_symmetric) {
  check_on_one_device({self, observes, quantizes, running_min, running_max, scale, zero});
  TORCH_CHECK(axis < self.dim(),
              "Error in fused_moving_avg_obs_fq_helper: ch_axis must be < self.dim()");
  TORCH_CHECK(
      !by_channel || axis == 0,
      "Per-channel FakeQuant in fused_moving_avg_obs_fake_quant is only supported on axis == 0");
  TORCH_CHECK(lowest < highest,
              "fused_moving_avg_obs_fake_quant(): quant_min must be below quant_max");
  const int64_t channels = by_channel ? self.size(0) : 1;
  if (by_channel && running_min.numel() == 0) {
    running_min.resize_(channels).fill_(engine::kInfinity);
    running_max.resize_(channels).fill_(-engine::kInfinity);
    scale.resize_(channels).fill_(1);
    zero.resize_(channels).zero_();
  }
  const auto [least, most] = self.reshape({channels, -1}).aminmax(1);
  Work update(least);
  const auto is_on = [](Work& work, const at::Tensor& flag) {
    return work.read(flag.reshape({}), at::kBool);
  };
  const auto follow = [&](const at::Tensor& state, const at::Tensor& seen) {
    const Value before = update.read(state.view({channels}), at::kFloat);
    const Value now = update.read(seen, at::kFloat);
    const Value moved =
        where(is_infinite(before), now, mul_add(now - before, constant(now, rate), before));
    const Value after = where(is_on(update, observes), moved, before);
    update.write(state.view({channels}), after);
    return after;
  };
  const Value low = follow(running_min, least);
  const Levels chosen =
      levels_spanning(low, follow(running_max, most), lowest, highest, is_symmetric);
  for (const auto& [state, value] :
       {std::pair(scale, chosen.scale), std::pair(zero, chosen.zero)}) {
    const at::Tensor each = state.view({channels});
    update.write(each, where(is_on(update, quantizes), value, update.read(each, at::kFloat)));
  }
  update.submit();

  const auto result = [&](at::ScalarType type) {
    return create_result(self.sizes(), dense_strides_of(self), type, self.device());
  };
  const at::Tensor out = result(self.scalar_type());
  const at::Tensor mask = result(at::kBool);
  Work work(out);
  const auto read = [&](const at::Tensor& each) {
    return work.read(by_channel ? along(each, 0, self.dim()) : each.reshape({}));
  };
  const Value step = read(scale);
  const Levels levels = levels_of(step, read(zero), lowest, highest);
  quantize(work, out, mask, self, levels, is_on(work, quantizes));
  return {out, mask};
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  for (const char* name :
       {"fake_quantize_per_tensor_affine_cachemask",
        "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
        "fake_quantize_per_channel_affine_cachemask", "_fake_quantize_learnable_per_tensor_affine",
        "_fake_quantize_learnable_per_tensor_affine_backward",
        "_fake_quantize_learnable_per_channel_affine",
        "_fake_quantize_learnable_per_channel_affine_backward"}) {
    define(library, {name}, SharedWithCpu());
  }
  define(library, {"_fused_moving_avg_obs_fq_helper"}, observe_and_quantize);
  using namespace at::native;
  fake_quant_tensor_cachemask_stub.set_privateuse1_dispatch_ptr(quantize_tensor);
  fake_quant_tensor_cachemask_tensor_qparams_stub.set_privateuse1_dispatch_ptr(
      quantize_tensor_by_tensors);
  fake_quant_per_channel_cachemask_stub.set_privateuse1_dispatch_ptr(quantize_channels);
  fake_quant_grad_learnable_tensor_stub.set_privateuse1_dispatch_ptr(
      [](at::TensorIterator& iterator, float scale, float, int64_t zero, int64_t lowest,
         int64_t highest, float factor) {
        Iterated work(iterator);
        learn_levels(iterator, work, levels_of(work, scale, zero, lowest, highest), factor);
      });
  fake_quant_grad_learnable_channel_stub.set_privateuse1_dispatch_ptr(
      [](at::TensorIterator& iterator, int64_t lowest, int64_t highest, float factor) {
        Iterated work(iterator);
        const Value scale = work.operand(5);
        learn_levels(iterator, work, levels_of(scale, work.operand(6), lowest, highest), factor);
      });
}

}  // namespace
}  // namespace ext::aten
