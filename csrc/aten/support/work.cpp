#include "aten/support/work.h"

#include <ATen/EmptyTensor.h>

#include "engine/schedule/device.h"
#include "runtime/storage.h"
#include "runtime/streams.h"

namespace ext::aten {

Stream stream_for(const at::TensorBase& tensor) {
  TORCH_CHECK(
      tensor.is_privateuseone(),
      "Expected all tensors to be on the same device, but found at least two devices, ext and ",
      tensor.device(), "!");
  return runtime::current_stream(runtime::resolve_device(tensor.device().index()));
}

engine::View view_of(const at::TensorBase& tensor, DType dtype) {
  engine::BufferRef buffer = runtime::buffer_of(tensor.storage());
  if (tensor.numel() > 0) {
    // A storage can be shrunk under its tensors.
    const size_t needed = at::detail::computeStorageNbytes(
        tensor.sizes(), tensor.strides(), tensor.itemsize(), tensor.storage_offset());
    const size_t present = buffer ? buffer->bytes() : 0;
    TORCH_CHECK(needed <= present, "A tensor of sizes ", tensor.sizes(), " needs a storage of ",
                needed, " bytes, but its storage has ", present);
  }
  return {std::move(buffer), dtype, tensor.storage_offset(), tensor.sizes(), tensor.strides()};
}

engine::View view_as(const at::TensorBase& tensor, at::IntArrayRef sizes, at::IntArrayRef strides) {
  engine::View view = view_of(tensor, to_dtype(tensor.scalar_type()));
  view.sizes = sizes;
  view.strides = strides;
  return view;
}

Value with_bits_of(const at::TensorBase& tensor, Value value) {
  value = tensor.is_conj() ? conj(value) : value;
  return tensor.is_neg() ? -value : value;
}

Work::Work(const at::TensorBase& tensor, at::IntArrayRef sizes, at::IntArrayRef order_strides)
    : Task(sizes, order_strides), stream_(stream_for(tensor)) {}

Value Work::read(const at::TensorBase& tensor, at::ScalarType type) {
  if (tensor.is_cpu()) {
    return with_bits_of(tensor, cast_number(element_of(tensor), type));
  }
  return cast(with_bits_of(tensor, load(view_of(tensor, to_dtype(tensor.scalar_type())))),
              to_dtype(type));
}

Value Work::number(const at::Scalar& number, at::ScalarType type) {
  if (at::isComplexType(type)) {
    return cast_number(type == at::kComplexFloat ? at::Scalar(number.toComplexFloat()) : number,
                       type);
  }
  return constant(to_dtype(type), checked_bits(number, type));
}

Value Work::cast_number(const at::Scalar& number, at::ScalarType type) {
  const DType dtype = to_dtype(type);
  if (is_complex(dtype)) {
    const at::ScalarType part = c10::toRealValueType(type);
    const Value re = cast_number(number, part);
    return make_complex(
        re, cast_number(number.isComplex() ? number.toComplexDouble().imag() : 0, part));
  }
  return constant(dtype, cast_bits(number, type));
}

void Work::write(const at::TensorBase& tensor, Value value) {
  const DType dtype = to_dtype(tensor.scalar_type());
  store(view_of(tensor, dtype), with_bits_of(tensor, cast(value, dtype)));
}

void Work::submit() { engine::record(into_node(), stream_); }

}  // namespace ext::aten
