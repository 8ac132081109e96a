// ATen's own cpu_fallback copies each argument apart, which loses strides, aliasing and the
// running statistics of batch norm, and it accepts tensors from mixed devices.
#include "aten/support/fallback.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/PhiloxRNGEngine.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "aten/dispatch/cpu_mirror.h"
#include "aten/dispatch/stand_ins.h"
#include "aten/support/arguments.h"
#include "engine/graph/call.h"
#include "runtime/generator.h"

namespace ext::aten {
namespace {

// Batch norm updates its statistics without saying so in its schema.
bool is_written(const c10::FunctionSchema& schema, const c10::Argument& argument) {
  return is_marked_mutable(argument) || (argument.name().starts_with("running_") &&
                                         schema.name().find("backward") == std::string::npos);
}

bool is_generator(const c10::Argument& argument) {
  return *argument.type() == *c10::OptionalType::create(c10::GeneratorType::get());
}

// One draw from the device's generator seeds the CPU's for this call.
at::Generator cpu_generator_from(const c10::IValue& generator, c10::Device device) {
  const auto [seed, offset] =
      runtime::advance_generator(generator.toOptional<at::Generator>(), device.index(), 1);
  at::Philox4_32 philox(seed, /*subsequence=*/offset);
  // All of the state, because a seed has only 32 bits and would repeat within a long run.
  at::mt19937 twister;
  at::mt19937_data_pod state = twister.data();
  std::ranges::generate(state.state_, philox);
  twister.set_data(state);
  at::Generator cpu_generator = at::detail::createCPUGenerator();
  cpu_generator.get<at::CPUGeneratorImpl>()->set_engine(twister);
  return cpu_generator;
}

// The argument that a result is, for in-place and out= operators.
const c10::IValue* argument_returned_as(const c10::Argument& result,
                                        const c10::FunctionSchema& schema,
                                        const torch::jit::Stack& arguments) {
  for (size_t i = 0; i < arguments.size() && result.alias_info() != nullptr; ++i) {
    const c10::AliasInfo* alias = schema.arguments()[i].alias_info();
    if (alias != nullptr && *alias == *result.alias_info()) {
      return &arguments[i];
    }
  }
  return nullptr;
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<run_on_cpu>());
}

void refuse_layout(const c10::OperatorHandle& op, torch::jit::Stack*) {
  TORCH_CHECK_NOT_IMPLEMENTED(
      false, "The ext device holds no quantized or nested tensors, so it cannot run ",
      op.schema().name(), ". Keep such tensors on the CPU.");
}

void refuse_sparse(const c10::OperatorHandle& op, torch::jit::Stack*) {
  TORCH_CHECK_NOT_IMPLEMENTED(
      false, op.schema().name(),
      " has no kernel for sparse tensors on the ext device. Call to_dense() "
      "first, or keep them on the CPU.");
}

#define EXT_REFUSE(key, refusal)                                            \
  TORCH_LIBRARY_IMPL(_, key, library) {                                     \
    library.fallback(torch::CppFunction::makeFromBoxedFunction<refusal>()); \
  }
EXT_REFUSE(SparsePrivateUse1, refuse_sparse)
EXT_REFUSE(SparseCsrPrivateUse1, refuse_sparse)
EXT_REFUSE(QuantizedPrivateUse1, refuse_layout)
EXT_REFUSE(NestedTensorPrivateUse1, refuse_layout)

}  // namespace

void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const engine::Call named(op.schema().name().c_str());
  if (run_with_stand_ins(op, stack)) {
    return;
  }
  const c10::FunctionSchema& schema = op.schema();
  for (const c10::Argument& result : schema.returns()) {
    TORCH_CHECK_NOT_IMPLEMENTED(result.alias_info() == nullptr || result.alias_info()->isWrite(),
                                schema.name(),
                                " returns a view, which a copy on the CPU cannot give, and has no "
                                "kernel on the ext device.");
  }
  const torch::jit::Stack arguments = torch::jit::pop(*stack, schema.arguments().size());
  const c10::Device device = device_of_call(schema, arguments);
  note_fallback(schema.name());

  std::vector<at::Tensor> tensors;
  for (const c10::IValue& argument : arguments) {
    for_each_tensor(argument, [&](const at::Tensor& tensor) {
      if (!tensor.is_cpu()) {
        tensors.push_back(tensor);
      }
    });
  }
  const CpuMirror mirror(tensors);
  torch::jit::Stack call;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_generator(schema.arguments()[i])) {
      call.emplace_back(cpu_generator_from(arguments[i], device));
    } else if (arguments[i].isDevice()) {
      call.emplace_back(c10::Device(c10::kCPU));
    } else {
      call.push_back(map_tensors(arguments[i], [&](const at::Tensor& tensor) {
        return tensor.is_cpu() ? tensor : mirror.twin_of(tensor);
      }));
    }
  }

  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &call);

  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_written(schema, schema.arguments()[i])) {
      for_each_tensor(arguments[i], [&](const at::Tensor& tensor) { mirror.write_back(tensor); });
    }
  }
  for (size_t i = 0; i < call.size(); ++i) {
    const c10::IValue* argument = argument_returned_as(schema.returns()[i], schema, arguments);
    stack->push_back(argument != nullptr ? *argument
                                         : map_tensors(call[i], [&](const at::Tensor& tensor) {
                                             return to_device_as_is(tensor, device);
                                           }));
  }
}

torch::jit::Stack fall_back(const std::string& name, torch::jit::Stack arguments) {
  const size_t dot = name.find('.');
  const std::string overload = dot == std::string::npos ? "" : name.substr(dot + 1);
  run_on_cpu(c10::Dispatcher::singleton().findSchemaOrThrow(
                 ("aten::" + name.substr(0, dot)).c_str(), overload.c_str()),
             &arguments);
  return arguments;
}

}  // namespace ext::aten
