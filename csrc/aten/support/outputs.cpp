#include "aten/support/outputs.h"

#include <ATen/native/Resize.h>

#include "aten/support/results.h"

namespace ext::aten {

const at::Tensor& Outputs::prepare(size_t index, at::IntArrayRef sizes, at::IntArrayRef strides,
                                   at::TensorOptions options) {
  at::Tensor& tensor = tensors_.at(index);
  const auto apply_memory_format = [&] {
    if (const auto format = options.memory_format_opt(); format && strides.empty()) {
      tensor.unsafeGetTensorImpl()->empty_tensor_restride(*format);
    }
  };
  if (form_ == Form::Functional) {
    tensor = create_result(sizes, strides, options.dtype().toScalarType(), options.device());
    apply_memory_format();
  } else if (form_ == Form::InPlace) {
    TORCH_CHECK(options.dtype() == tensor.dtype(), "Bad in-place call: input tensor dtype ",
                tensor.dtype(), " and output tensor dtype ", options.dtype(), " should match");
    TORCH_CHECK(options.device() == tensor.device(), "Bad in-place call: input tensor device ",
                tensor.device(), " and output tensor device ", options.device(), " should match");
    TORCH_CHECK(sizes == tensor.sizes(), "Bad in-place call: input tensor size ", tensor.sizes(),
                " and output tensor size ", sizes, " should match");
  } else {
    TORCH_CHECK(options.dtype() == tensor.dtype(), "Expected out tensor to have dtype ",
                options.dtype(), ", but got ", tensor.dtype(), " instead");
    TORCH_CHECK(options.device() == tensor.device(), "Expected out tensor to have device ",
                options.device(), ", but got ", tensor.device(), " instead");
    if (at::native::resize_output(tensor, sizes)) {
      if (!strides.empty()) {
        tensor.as_strided_(sizes, strides);
      }
      apply_memory_format();
    }
  }
  return tensor;
}

at::Tensor as_converted_on_cpu(const at::TensorBase& operand, at::ScalarType type) {
  if (operand.scalar_type() == type || operand.is_non_overlapping_and_dense()) {
    return at::Tensor(operand);
  }
  return create_result(operand.sizes(), dense_strides_of(operand), type, operand.device());
}

std::vector<int64_t> strides_after_conversion(const at::TensorIteratorBase& iterator,
                                              at::ScalarType common_type) {
  bool can_differ = false;
  for (int i = 0; i < iterator.ninputs() && common_type != at::ScalarType::Undefined; ++i) {
    const at::TensorBase& input = iterator.input_base(i);
    can_differ |= input.scalar_type() != common_type && !input.is_non_overlapping_and_dense();
  }
  if (!can_differ) {
    return {};
  }
  at::TensorIteratorConfig config;
  config.check_all_same_dtype(false).check_all_same_device(false).declare_static_dtype_and_device(
      at::kBool, iterator.device());
  config.add_owned_output(at::Tensor());
  for (int i = 0; i < iterator.ninputs(); ++i) {
    config.add_owned_const_input(as_converted_on_cpu(iterator.input_base(i), common_type));
  }
  return config.build().output().strides().vec();
}

}  // namespace ext::aten
