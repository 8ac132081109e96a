// The operators that create, resize and view tensors. None of them touches an element.
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/native/Resize.h>
#include <ATen/native/ResizeCommon.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/is_set_to_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>

#include "aten/support/deferring_allocator.h"
#include "aten/support/define.h"
#include "aten/support/named_tensors.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

bool fills_new_memory() {
  return at::globalContext().deterministicAlgorithms() &&
         at::globalContext().deterministicFillUninitializedMemory();
}

at::Tensor reserved(at::Tensor tensor) {
  runtime::reserve(tensor.storage());
  if (fills_new_memory()) {
    at::native::fill_empty_deterministic_(tensor);
  }
  return tensor;
}

void check_not_pinned(std::optional<bool> pin_memory) {
  TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
}

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> type,
                 std::optional<at::Layout>, std::optional<at::Device> device,
                 std::optional<bool> pin_memory, std::optional<at::MemoryFormat> format) {
  check_not_pinned(pin_memory);
  DeferringAllocator allocator(device);
  return reserved(DeferringAllocator::finish(at::detail::empty_generic(
      sizes, &allocator, kDeviceKeys, c10::dtype_or_default(type), format)));
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides,
                         std::optional<at::ScalarType> type, std::optional<at::Layout>,
                         std::optional<at::Device> device, std::optional<bool> pin_memory) {
  check_not_pinned(pin_memory);
  DeferringAllocator allocator(device);
  return reserved(DeferringAllocator::finish(at::detail::empty_strided_generic(
      sizes, strides, &allocator, kDeviceKeys, c10::dtype_or_default(type))));
}

const at::Tensor& resize_(const at::Tensor& self, at::IntArrayRef sizes,
                          std::optional<at::MemoryFormat> format) {
  TORCH_CHECK(format != at::MemoryFormat::Preserve, "Unsupported memory format",
              at::MemoryFormat::Preserve);
  if (self.sizes() != sizes) {
    TORCH_CHECK(
        !has_names(self),
        "Cannot resize named tensor with resize_ or resize_as_ (tried to resize Tensor with size ",
        self.sizes(), " to ", sizes, ").");
    const size_t earlier_bytes = self.storage().nbytes();
    restride(self, sizes, {});
    if (fills_new_memory()) {
      at::native::fill_resize_deterministic_(self, earlier_bytes);
    }
  }
  if (format) {
    self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  }
  return self;  // NOLINT(bugprone-return-const-ref-from-parameter): ATen's signature
}

at::Tensor& set_storage_(at::Tensor& self, at::Storage storage, int64_t offset,
                         at::IntArrayRef sizes, at::IntArrayRef strides) {
  at::native::checkSetStorage(self, std::move(storage), offset, sizes, strides);
  self.unsafeGetTensorImpl()->set_storage_offset(offset);
  if (self.sizes() != sizes || (strides.data() != nullptr && self.strides() != strides)) {
    restride(self, sizes, strides);
  }
  return self;
}

at::Tensor& set_empty_(at::Tensor& self) {
  return set_storage_(self, create_result({0}, {}, self.scalar_type(), self.device()).storage(), 0,
                      {0}, {});
}

void record_stream(at::Tensor& self, c10::Stream stream) {
  runtime::allocator().recordStream(self.storage().data_ptr(), stream);
}

// Copy-on-write would replace the context that leads from a storage to its buffer.
at::Tensor lazy_clone(const at::Tensor& self) {
  const size_t bytes = self.storage().nbytes();
  at::Tensor copy = create_result({static_cast<int64_t>(bytes)}, {}, at::kByte, self.device());
  runtime::copy_bytes(self.device().index(), runtime::buffer_of(copy.storage()),
                      runtime::buffer_of(self.storage()), bytes);
  auto impl = c10::make_intrusive<c10::TensorImpl>(c10::Storage(copy.storage()), self.key_set(),
                                                   self.dtype());
  impl->set_sizes_and_strides(self.sizes(), self.strides(), self.storage_offset());
  return at::Tensor(std::move(impl));
}

// Whether `a.data = b` may move a tensor in place. PyTorch allows it between the CPU and its own
// accelerators only. Without it, Module.to would replace each parameter, and untie shared ones.
bool can_take_data(const at::Tensor& a, const at::Tensor& b) {
  const auto is_dense = [](const at::Tensor& tensor) {
    return tensor.key_set().has(c10::DispatchKey::Dense) &&
           (tensor.is_cpu() || tensor.is_privateuseone());
  };
  return (is_dense(a) && is_dense(b)) ||
         a.unsafeGetTensorImpl()->has_compatible_shallow_copy_type(b.key_set());
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  define(library, {"_has_compatible_shallow_copy_type"}, can_take_data);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_has_compatible_shallow_copy_type"}, can_take_data);
  define(library, {"empty.memory_format"}, empty);
  define(library, {"empty_strided"}, empty_strided);
  define(library, {"resize_"}, resize_);
  define(library, {"set_"}, set_empty_);
  define(library, {"set_.source_Storage"},
         static_cast<at::Tensor& (*)(at::Tensor&, at::Storage)>(at::native::set_));
  define(library, {"set_.source_Storage_storage_offset"}, set_storage_);
  define(library, {"set_.source_Tensor"}, at::native::set_tensor_);
  define(library, {"is_set_to"}, at::native::is_set_to);
  define(library, {"record_stream"}, record_stream);
  define(library, {"_lazy_clone"}, lazy_clone);

  define(library, {"as_strided"}, at::native::as_strided_tensorimpl);
  define(library, {"view"}, at::native::view);
  define(library, {"_reshape_alias"}, at::native::_reshape_alias);
  define(library, {"unfold"}, at::native::unfold);
  define(library, {"view_as_real"}, at::native::view_as_real);
  define(library, {"view_as_complex"}, at::native::view_as_complex);
}

}  // namespace
}  // namespace ext::aten
