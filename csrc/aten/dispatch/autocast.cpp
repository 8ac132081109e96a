// Autocast, by the lists of operators that ATen keeps for accelerators. One boxed kernel serves
// each policy, where ATen's macros would build a template for each operator.
#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <torch/library.h>

#include <span>

#include "aten/support/arguments.h"
#include "aten/support/fallback.h"

namespace ext::aten {
namespace {

enum class Policy { Lower, Float, FloatResult, Widest };

constexpr c10::DeviceType kDevice = c10::DeviceType::PrivateUse1;

template <Policy kPolicy>
void cast_and_call(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard below_autocast(c10::DispatchKey::AutocastPrivateUse1);
  const auto& formals = op.schema().arguments();
  const std::span<c10::IValue> values = std::span(*stack).last(formals.size());
  at::ScalarType type =
      kPolicy == Policy::Float ? at::kFloat : at::autocast::get_autocast_dtype(kDevice);
  for (size_t i = 0; i < values.size(); ++i) {
    if (kPolicy == Policy::Widest) {
      map_tensors(values[i], [&](const at::Tensor& tensor) {
        type = at::autocast::prioritize(type, tensor, kDevice);
        return tensor;
      });
    } else if (kPolicy == Policy::FloatResult && formals[i].name() == "dtype" &&
               values[i].isNone() && at::autocast::is_eligible(values[0].toTensor(), kDevice)) {
      values[i] = at::kFloat;
    }
  }
  if (kPolicy != Policy::FloatResult) {
    for (c10::IValue& value : values) {
      value = map_tensors(value, [&](const at::Tensor& tensor) {
        return at::autocast::cached_cast(type, tensor, kDevice);
      });
    }
  }
  op.callBoxed(stack);
}

void refuse_binary_cross_entropy(const c10::OperatorHandle&, torch::jit::Stack*) {
  TORCH_CHECK(
      false,
      "binary_cross_entropy and BCELoss are unsafe to autocast. Use "
      "binary_cross_entropy_with_logits or BCEWithLogitsLoss in place of a sigmoid and this loss.");
}

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(aten, AutocastPrivateUse1, library) {
#define EXT_AUTOCAST(policy, name, ...)            \
  library.impl(#name __VA_OPT__("." #__VA_ARGS__), \
               torch::CppFunction::makeFromBoxedFunction<cast_and_call<Policy::policy>>());
#define EXT_LOWER(...) EXT_AUTOCAST(Lower, __VA_ARGS__)
#define EXT_FLOAT(...) EXT_AUTOCAST(Float, __VA_ARGS__)
#define EXT_FLOAT_RESULT(...) EXT_AUTOCAST(FloatResult, __VA_ARGS__)
#define EXT_WIDEST(...) EXT_AUTOCAST(Widest, __VA_ARGS__)
  AT_FORALL_LOWER_PRECISION_FP(EXT_LOWER)
  AT_FORALL_FP32(EXT_FLOAT)
  AT_FORALL_FP32_SET_OPT_DTYPE(EXT_FLOAT_RESULT)
  AT_FORALL_PROMOTE(EXT_WIDEST)
  EXT_FLOAT(norm, Scalar)
  EXT_FLOAT(norm, ScalarOpt_dim)
  library.impl("binary_cross_entropy",
               torch::CppFunction::makeFromBoxedFunction<refuse_binary_cross_entropy>());
}

}  // namespace
}  // namespace ext::aten
