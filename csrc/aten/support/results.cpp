#include "aten/support/results.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>

#include "aten/support/deferring_allocator.h"

namespace ext::aten {

at::Tensor create_result(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type,
                         c10::Device device) {
  DeferringAllocator allocator(device);
  return DeferringAllocator::finish(
      strides.empty()
          ? at::detail::empty_generic(sizes, &allocator, kDeviceKeys, type, {})
          : at::detail::empty_strided_generic(sizes, strides, &allocator, kDeviceKeys, type));
}

void restride(const at::Tensor& tensor, at::IntArrayRef sizes, at::IntArrayRef strides) {
  at::detail::check_size_nonnegative(sizes);
  const size_t bytes = strides.empty()
                           ? at::detail::computeStorageNbytesContiguous(sizes, tensor.itemsize(),
                                                                        tensor.storage_offset())
                           : at::detail::computeStorageNbytes(sizes, strides, tensor.itemsize(),
                                                              tensor.storage_offset());
  if (bytes > tensor.storage().nbytes() && c10::multiply_integers(sizes) > 0) {
    runtime::resize_storage(tensor.storage(), bytes);
  }
  if (strides.empty()) {
    tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  } else {
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
  }
}

std::vector<int64_t> dense_strides_of(const at::TensorBase& tensor) {
  return tensor.is_non_overlapping_and_dense()
             ? tensor.strides().vec()
             : at::infer_dense_strides(tensor.sizes(), tensor.strides());
}

}  // namespace ext::aten
