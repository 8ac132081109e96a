#include "aten/support/boxed.h"

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <span>
#include <sstream>

#include "aten/support/arguments.h"

namespace ext::aten {
namespace {

bool is_native_argument(const c10::Argument& argument, const c10::IValue& value) {
  if (value.isInt() && argument.name().ends_with("dtype")) {
    return is_native(value.toScalarType());
  }
  bool all_are = true;
  map_tensors(value, [&](const at::Tensor& tensor) {
    all_are &= is_native(tensor.scalar_type());
    return tensor;
  });
  return all_are;
}

// The operators that a kernel is written with must run in the dtypes that it gives them.
struct BelowAutocast {
  c10::impl::ExcludeDispatchKeyGuard guard{c10::DispatchKey::AutocastPrivateUse1};
};

// False if the call went to the fallback instead.
bool admit(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto& formals = op.schema().arguments();
  const std::span<c10::IValue> values = std::span(*stack).last(formals.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!is_native_argument(formals[i], values[i])) {
      run_on_cpu(op, stack);
      return false;
    }
  }
  const c10::Device device =
      device_of_call(op.schema(), at::ArrayRef(values.data(), values.size()));
  for (c10::IValue& value : values) {
    value = map_tensors(value, [&](const at::Tensor& tensor) {
      return tensor.is_cpu() ? tensor.to(device) : tensor;
    });
  }
  return true;
}

class BoxedOverload final : public c10::OperatorKernel {
 public:
  BoxedOverload(BoxedKernel kernel, bool is_pure) : kernel_(std::move(kernel)), is_pure_(is_pure) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) {
    const engine::Call call(op.schema().name().c_str());
    const BelowAutocast below_autocast;
    const auto& formals = op.schema().arguments();
    c10::IValue* values = std::span(*stack).last(formals.size()).data();
    Outputs::Form form = Outputs::Form::Functional;
    std::array<at::Tensor, 4> written;
    for (size_t i = 0, count = 0; i < formals.size(); ++i) {
      // Batch norm also writes its running statistics, which are no results.
      if (formals[i].alias_info() != nullptr && formals[i].alias_info()->isWrite() &&
          !formals[i].name().starts_with("running_")) {
        form = i == 0 ? Outputs::Form::InPlace : Outputs::Form::Out;
        written.at(count++) = values[i].toTensor();
      }
    }
    Outputs outputs(form, written[0], written[1], written[2], written[3]);
    Replay replay(this, is_pure_ && form != Outputs::Form::Out);
    for (const c10::IValue& value : std::span(values, formals.size())) {
      replay.describe(value);
    }
    // Products are among these.
    replay.describe(
        at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL));
    if (!replay.play(outputs)) {
      if (!admit(op, stack)) {
        return;
      }
      try {
        kernel_(outputs, values);
      } catch (const engine::Unsupported&) {
        run_on_cpu(op, stack);
        return;
      }
      replay.keep(outputs);
    }
    torch::jit::drop(*stack, formals.size());
    for (size_t i = 0; i < op.schema().returns().size(); ++i) {
      stack->emplace_back(std::move(outputs[i]));
    }
  }

 private:
  BoxedKernel kernel_;
  bool is_pure_;
};

// The dispatcher knows such a kernel under CPU's key. Its stubs go by the tensors' device.
void call_shared_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const engine::Call call(op.schema().name().c_str());
  const BelowAutocast below_autocast;
  if (admit(op, stack)) {
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
  }
}

void call_shared_sparse_kernel(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                               torch::jit::Stack* stack) {
  const engine::Call call(op.schema().name().c_str());
  const BelowAutocast below_autocast;
  const bool is_compressed = keys.highestFunctionalityKey() == c10::DispatchKey::SparseCsr;
  op.redispatchBoxed(c10::DispatchKeySet(is_compressed ? c10::DispatchKey::SparseCsrCPU
                                                       : c10::DispatchKey::SparseCPU),
                     stack);
}

void add_each(torch::Library& library, const Overloads& names,
              c10::function_ref<torch::CppFunction()> make) {
  for (const std::string& name : {names.functional, names.in_place, names.out}) {
    if (!name.empty()) {
      library.impl(name.c_str(), make());
    }
  }
}

}  // namespace

void define(torch::Library& library, const Overloads& names, BoxedKernel kernel) {
  add_each(library, names, [&] {
    return torch::CppFunction::makeFromBoxedFunctor(
        std::make_unique<BoxedOverload>(kernel, names.is_pure));
  });
}

void define(torch::Library& library, const Overloads& names, SharedWithCpu) {
  add_each(library, names,
           [] { return torch::CppFunction::makeFromBoxedFunction<call_shared_kernel>(); });
}

void define(torch::Library& library, std::string_view names, SharedWithSparseCpu) {
  std::istringstream words{std::string(names)};
  for (std::string name; words >> name;) {
    library.impl(name.c_str(),
                 torch::CppFunction::makeFromBoxedFunction<call_shared_sparse_kernel>());
  }
}

}  // namespace ext::aten
