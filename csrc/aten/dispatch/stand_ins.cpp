#include "aten/dispatch/stand_ins.h"

#include <ATen/native/TypeProperties.h>
#include <ATen/ops/scalar_tensor.h>

#include <span>

#include "aten/support/arguments.h"

namespace ext::aten {
namespace {

// Float8 has no arithmetic. These take its bytes, and those its values.
constexpr std::string_view kMovers[] = {
    "aten::index",      "aten::index_select", "aten::gather",          "aten::flip",
    "aten::index_copy", "aten::index_copy_",  "aten::_index_put_impl_"};
constexpr std::string_view kChoosers[] = {"aten::fill_", "aten::zero_",       "aten::eq",
                                          "aten::ne",    "aten::isnan",       "aten::where",
                                          "aten::equal", "aten::masked_fill_"};

struct StandIns {
  // Each dtype that is replaced, and by which.
  c10::SmallVector<std::pair<at::ScalarType, at::ScalarType>, 2> dtypes;
  bool narrows_results = true;
  // What the numbers beside float8 values become first, as 0.3 equals the float8 nearest to it.
  std::optional<at::ScalarType> rounds_numbers_to;

  c10::IValue for_number(const at::Scalar& number) const {
    return rounds_numbers_to ? at::scalar_tensor(number, at::kDouble).to(*rounds_numbers_to).item()
                             : number;
  }
  at::Tensor for_argument(const at::Tensor& tensor) const {
    for (const auto& [own, other] : dtypes) {
      if (tensor.scalar_type() == own) {
        return converted(tensor, other);
      }
    }
    const bool is_number = tensor.dim() == 0 && tensor.scalar_type() != at::kBool;
    return rounds_numbers_to && is_number ? tensor.to(*rounds_numbers_to).to(at::kFloat) : tensor;
  }
  at::Tensor for_result(const at::Tensor& tensor) const {
    for (const auto& [own, other] : dtypes) {
      if (narrows_results && tensor.scalar_type() == other) {
        return converted(tensor, own);
      }
    }
    return tensor;
  }
  static at::Tensor converted(const at::Tensor& tensor, at::ScalarType type) {
    return tensor.itemsize() == c10::elementSize(type) ? tensor.view(type) : tensor.to(type);
  }
};

bool names_a_dtype(const c10::Argument& argument, const c10::IValue& value) {
  return value.isInt() && argument.name().ends_with("dtype");
}

StandIns stand_ins_for(const c10::FunctionSchema& schema, std::span<const c10::IValue> values) {
  std::optional<at::ScalarType> float8;
  std::optional<at::ScalarType> named;
  bool has_complex32 = false;
  bool accumulates = false;
  at::native::ResultTypeState inputs;
  for (size_t i = 0; i < values.size(); ++i) {
    named = names_a_dtype(schema.arguments()[i], values[i]) ? values[i].toScalarType() : named;
    accumulates |= schema.arguments()[i].name() == "accumulate" && values[i].toBool();
    if (values[i].isComplexDouble()) {
      inputs = at::native::update_result_type_state(values[i].toScalar(), inputs);
    }
    for_each_tensor(values[i], [&](const at::Tensor& tensor) {
      const at::ScalarType type = tensor.scalar_type();
      has_complex32 |= type == at::kComplexHalf;
      if (at::isFloat8Type(type)) {
        float8 = type;
      } else if (!schema.arguments()[i].is_out() &&
                 (tensor.is_complex() || tensor.is_floating_point())) {
        inputs = at::native::update_result_type_state(tensor, inputs);
      }
    });
  }
  if (float8) {
    if (accumulates || inputs.dimResult != at::ScalarType::Undefined) {
      return {};
    }
    return std::ranges::count(kMovers, schema.name()) > 0 ? StandIns{{{*float8, at::kByte}}}
           : std::ranges::count(kChoosers, schema.name()) > 0
               ? StandIns{{{*float8, at::kFloat}}, true, float8}
               : StandIns();
  }
  const at::ScalarType common = at::native::result_type(inputs);
  const bool is_half = named ? named == at::kComplexHalf : common == at::kComplexHalf;
  if (is_half) {
    return {{{at::kComplexHalf, at::kComplexFloat}, {at::kHalf, at::kFloat}}};
  }
  return has_complex32 ? StandIns{{{at::kComplexHalf, at::kComplexFloat}}, false} : StandIns();
}

}  // namespace

bool run_with_stand_ins(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const auto& formals = schema.arguments();
  if (!op.hasKernelForDispatchKey(c10::DispatchKey::PrivateUse1)) {
    return false;
  }
  const StandIns stand_ins = stand_ins_for(schema, std::span(*stack).last(formals.size()));
  if (stand_ins.dtypes.empty()) {
    return false;
  }
  const torch::jit::Stack arguments = torch::jit::pop(*stack, formals.size());
  torch::jit::Stack call;
  std::vector<std::pair<at::Tensor, at::Tensor>> written;
  for (size_t i = 0; i < formals.size(); ++i) {
    if (names_a_dtype(formals[i], arguments[i]) &&
        arguments[i].toScalarType() == at::kComplexHalf) {
      call.emplace_back(at::kComplexFloat);
      continue;
    }
    if (formals[i].type()->kind() == c10::TypeKind::NumberType) {
      call.push_back(stand_ins.for_number(arguments[i].toScalar()));
      continue;
    }
    call.push_back(map_tensors(arguments[i], [&](const at::Tensor& tensor) {
      at::Tensor stand_in = stand_ins.for_argument(tensor);
      if (is_marked_mutable(formals[i])) {
        written.emplace_back(tensor, stand_in);
      }
      return stand_in;
    }));
  }
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::PrivateUse1), &call);
  for (const auto& [own, stand_in] : written) {
    if (!own.is_same(stand_in)) {
      own.resize_(stand_in.sizes())
          .copy_(own.itemsize() == stand_in.itemsize() ? stand_in.view(own.scalar_type())
                                                       : stand_in);
    }
  }
  for (const c10::IValue& result : call) {
    stack->push_back(map_tensors(result, [&](const at::Tensor& tensor) {
      const auto found = std::ranges::find_if(
          written, [&](const auto& pair) { return pair.second.is_same(tensor); });
      return found != written.end() ? found->first : stand_ins.for_result(tensor);
    }));
  }
  return true;
}

}  // namespace ext::aten
