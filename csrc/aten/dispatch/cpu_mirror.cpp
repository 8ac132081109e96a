#include "aten/dispatch/cpu_mirror.h"

#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/empty.h>

#include "aten/support/named_tensors.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

// A mirror starts at such a multiple, so that elements of any dtype lie at whole offsets in it.
constexpr int64_t kAlignment = 64;

struct Span {
  int64_t begin = INT64_MAX;
  int64_t end = 0;
  c10::Storage mirror;
};

int64_t first_byte_of(const at::Tensor& tensor) {
  return tensor.storage_offset() * tensor.element_size();
}

int64_t bytes_spanned_by(const at::Tensor& tensor) {
  return at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize());
}

at::Tensor tensor_over(const c10::Storage& storage, at::ScalarType type, int64_t offset,
                       at::IntArrayRef sizes, at::IntArrayRef strides) {
  const c10::DispatchKeySet keys(c10::computeDispatchKey(type, at::kStrided, storage.device()));
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(c10::Storage(storage), keys,
                                                         c10::scalarTypeToTypeMeta(type));
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides, offset);
  return tensor;
}

at::Tensor bytes_of(const c10::Storage& storage, int64_t begin, int64_t count) {
  return tensor_over(storage, at::kByte, begin, {count}, {1});
}

void copy_values(const at::Tensor& to, const at::Tensor& from) {
  const IgnoreNames ignore_names;
  if (at::has_internal_overlap(to) == at::MemOverlap::Yes) {
    const int64_t count = bytes_spanned_by(to);
    bytes_of(to.storage(), first_byte_of(to), count)
        .copy_(bytes_of(from.storage(), first_byte_of(from), count));
  } else {
    to.copy_(from);
  }
}

}  // namespace

CpuMirror::CpuMirror(const std::vector<at::Tensor>& tensors) {
  std::unordered_map<const c10::StorageImpl*, Span> spans;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.numel() > 0) {
      Span& span = spans[tensor.storage().unsafeGetStorageImpl()];
      span.begin = std::min(span.begin, first_byte_of(tensor) / kAlignment * kAlignment);
      span.end = std::max(span.end, first_byte_of(tensor) + bytes_spanned_by(tensor));
    }
  }
  for (const at::Tensor& tensor : tensors) {
    at::Tensor twin;
    if (tensor.numel() == 0) {
      twin = at::Tensor(
          at::detail::empty_strided_cpu(tensor.sizes(), tensor.strides(), tensor.scalar_type()));
    } else {
      Span& span = spans[tensor.storage().unsafeGetStorageImpl()];
      if (!span.mirror) {
        const int64_t count = span.end - span.begin;
        span.mirror = at::empty({count}, at::kByte)
                          .copy_(bytes_of(tensor.storage(), span.begin, count))
                          .storage();
      }
      twin = tensor_over(span.mirror, tensor.scalar_type(),
                         (first_byte_of(tensor) - span.begin) / tensor.element_size(),
                         tensor.sizes(), tensor.strides());
    }
    twin._set_conj(tensor.is_conj());
    twin._set_neg(tensor.is_neg());
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) {
      twin.unsafeGetTensorImpl()->set_wrapped_number(true);
    }
    copy_names(twin, tensor);
    twins_.emplace(tensor.unsafeGetTensorImpl(), std::move(twin));
  }
}

const at::Tensor& CpuMirror::twin_of(const at::Tensor& tensor) const {
  return twins_.at(tensor.unsafeGetTensorImpl());
}

void CpuMirror::write_back(const at::Tensor& tensor) const {
  const at::Tensor& twin = twin_of(tensor);
  if (twin.sizes() != tensor.sizes() || twin.strides() != tensor.strides()) {
    restride(tensor, twin.sizes(), twin.strides());
  }
  copy_values(tensor, twin);
  copy_names(tensor, twin);
}

at::Tensor to_device_as_is(const at::Tensor& cpu, c10::Device device) {
  if (cpu.layout() != at::kStrided || cpu.is_quantized() || cpu.is_nested()) {
    C10_THROW_ERROR(NotImplementedError,
                    "The ext device takes only dense tensors from the fallback, not sparse, "
                    "quantized or nested ones.");
  }
  at::Tensor tensor = create_result(cpu.sizes(), cpu.strides(), cpu.scalar_type(), device);
  tensor._set_conj(cpu.is_conj());
  tensor._set_neg(cpu.is_neg());
  copy_values(tensor, cpu);
  copy_names(tensor, cpu);
  return tensor;
}

}  // namespace ext::aten
