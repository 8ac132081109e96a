// LibTorch exports no entry of its BLAS or oneDNN, so these reach them through CPU tensors over our
// memory.
#include <ATen/core/Tensor.h>
#include <ATen/ops/addmm_cpu_dispatch.h>
#include <ATen/ops/baddbmm_cpu_dispatch.h>
#include <ATen/ops/bmm_cpu_dispatch.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include "targets/host/kernels/kernel_kinds.h"

namespace ext::host {
namespace {

at::ScalarType scalar_type_of(DType dtype) {
  switch (dtype) {
    case DType::Float16:
      return at::kHalf;
    case DType::BFloat16:
      return at::kBFloat16;
    case DType::Float32:
      return at::kFloat;
    case DType::Float64:
      return at::kDouble;
    case DType::Complex64:
      return at::kComplexFloat;
    default:
      return at::kComplexDouble;
  }
}

}  // namespace

void run_routine(const Matmul& matmul, std::byte*) {
  const auto alias = [&](const Matrices& matrices, int64_t rows, int64_t columns) {
    const int64_t sizes[] = {matmul.batch, rows, columns};
    const int64_t strides[] = {matrices.batch_stride,
                               matrices.is_transposed ? 1 : matrices.leading_stride,
                               matrices.is_transposed ? matrices.leading_stride : 1};
    const size_t first = matmul.batch == 1 ? 1 : 0;
    return at::from_blob(matrices.memory, at::IntArrayRef(sizes).slice(first),
                         at::IntArrayRef(strides).slice(first),
                         at::TensorOptions(scalar_type_of(matmul.dtype)));
  };
  const auto number = [&](std::complex<double> z) {
    return is_complex(matmul.dtype) ? at::Scalar(c10::complex<double>(z)) : at::Scalar(z.real());
  };
  const at::Tensor a = alias(matmul.a, matmul.rows, matmul.depth);
  const at::Tensor b = alias(matmul.b, matmul.depth, matmul.columns);
  at::Tensor c = alias(matmul.c, matmul.rows, matmul.columns);
  if (matmul.batch == 1) {
    at::cpu::addmm_(c, a, b, number(matmul.beta), number(matmul.alpha));
  } else if (matmul.beta == 0.0 && matmul.alpha == 1.0) {
    at::cpu::bmm_out(c, a, b);
  } else {
    at::cpu::baddbmm_(c, a, b, number(matmul.beta), number(matmul.alpha));
  }
}

void run_routine(const Convolution& convolution, std::byte*) {
  const c10::impl::ExcludeDispatchKeyGuard plain(c10::autocast_dispatch_keyset |
                                                 c10::autograd_dispatch_keyset);
  const auto alias = [&](const Array& array) {
    return array.memory == nullptr
               ? at::Tensor()
               : at::from_blob(array.memory, array.sizes, array.strides,
                               at::TensorOptions(scalar_type_of(convolution.dtype)));
  };
  const auto& [stride, padding, dilation, output_padding, groups, is_transposed] =
      convolution.options;
  const at::Tensor input = alias(convolution.input);
  const at::Tensor weight = alias(convolution.weight);
  const at::Tensor output = alias(convolution.output);
  if (!convolution.gradients) {
    output.copy_(at::convolution(input, weight, alias(convolution.bias), stride, padding, dilation,
                                 is_transposed, output_padding, groups));
    return;
  }
  const at::Tensor for_input = alias(convolution.gradients->input);
  const at::Tensor for_weight = alias(convolution.gradients->weight);
  const auto found = at::convolution_backward(output, input, weight, std::nullopt, stride, padding,
                                              dilation, is_transposed, output_padding, groups,
                                              {for_input.defined(), for_weight.defined(), false});
  if (for_input.defined()) {
    for_input.copy_(std::get<0>(found));
  }
  if (for_weight.defined()) {
    for_weight.copy_(std::get<1>(found));
  }
}

}  // namespace ext::host
