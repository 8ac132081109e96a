#include "aten/indexing/indices.h"

#include <ATen/MemoryOverlap.h>

namespace ext::aten {

Value Displacement::checked(Value index, int64_t size) {
  // There is nothing to read or write, so this cannot wait.
  constexpr const char* kNoElements = "(): an index is out of bounds for size 0";
  TORCH_CHECK_INDEX(size > 0 || fault_ != engine::Fault::Index, op_, kNoElements);
  TORCH_CHECK(size > 0, op_, kNoElements);
  const Value given = cast(index, DType::Int64);
  index = wraps_ ? given + ((given >> 63) & work_.integer(size)) : given;
  const Value is_bad = cast(index, DType::UInt64) >= work_.constant(DType::UInt64, size);
  raise_if_bad_index(is_bad, given, size, op_, fault_);
  is_bad_ = is_bad_ ? *is_bad_ | is_bad : is_bad;
  return index;
}

void Displacement::advance(Value index, int64_t size, int64_t stride) {
  const Value step = stride == 1 ? index : index * work_.integer(stride);
  is_scaled_ |= stride != 1 || offset_;
  offset_ = offset_ ? *offset_ + step : step;
  span_ += (size - 1) * stride;
}

Displacement& Displacement::add(Value index, int64_t size, int64_t stride) {
  advance(checked(index, size), size, stride);
  return *this;
}

Displacement& Displacement::add_position(Value position, const at::TensorBase& tensor) {
  position = checked(position, tensor.numel());
  Layout layout;
  for (int64_t dim = tensor.dim() - 1; dim >= 0; --dim) {
    layout.push({tensor.size(dim), tensor.stride(dim)});
  }
  for (size_t dim = 0; dim + 1 < layout.dims().size(); ++dim) {
    const auto [size, stride] = layout.dims()[dim];
    const Value outside = position / work_.integer(size);
    advance(position - outside * work_.integer(size), size, stride);
    position = outside;
  }
  const Dim outermost = layout.dims().empty() ? Dim{1, 1} : layout.dims().back();
  advance(position, outermost.size, outermost.stride);
  return *this;
}

Value Displacement::gather(const at::TensorBase& tensor, at::IntArrayRef sizes,
                           at::IntArrayRef strides) {
  return with_bits_of(tensor,
                      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() checks
                      work_.gather(view_as(tensor, sizes, strides), offset_.value(), span_));
}

void Displacement::scatter(const at::TensorBase& tensor, at::IntArrayRef sizes,
                           at::IntArrayRef strides, Value value, std::optional<Reducer> reducer,
                           bool is_shared) {
  engine::check_fits_a_mask(strides.size());
  DimMask entries;
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    entries[dim] = strides[dim] == 0;
  }
  // A bad index times a stride could wrap around to a good offset.
  const Value offset =
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() checks
      is_scaled_ ? where(is_bad_.value(), work_.integer(-1), offset_.value()) : offset_.value();
  work_.scatter({view_as(tensor, sizes, strides), offset, span_, entries, is_shared},
                with_bits_of(tensor, value), reducer);
  work_.submit();
}

void check_out_of_selection(const char* op, const at::Tensor& out, const at::Tensor& self,
                            const at::Tensor& selector) {
  if (out.defined()) {
    TORCH_CHECK(self.dtype() == out.dtype(), op,
                "(): self and result must have the same scalar type");
    at::assert_no_internal_overlap(out);
    at::assert_no_overlap(out, self);
    at::assert_no_overlap(out, selector);
  }
}

at::DimVector strides_without(const at::TensorBase& tensor, int64_t dim) {
  at::DimVector strides(tensor.strides());
  strides[dim] = 0;
  return strides;
}

Value take_along(Work& work, const at::TensorBase& source, at::IntArrayRef sizes, int64_t dim,
                 Value index) {
  const int64_t stride = source.stride(dim);
  return with_bits_of(source,
                      work.gather(view_as(source, sizes, strides_without(source, dim)),
                                  index * work.integer(stride), (source.size(dim) - 1) * stride));
}

void scatter_distinct(Work& work, const at::TensorBase& to, Value row, Value value) {
  row = cast(row, DType::Int64);
  const int64_t stride = to.stride(0);
  work.scatter({view_as(to, {}, {}),
                stride == 1 ? row : row * work.integer(stride),
                (to.size(0) - 1) * stride,
                {}},
               with_bits_of(to, value), {});
  work.submit();
}

Displacement displacement_of(Work& work, const char* op, const at::TensorIteratorBase& iterator,
                             at::IntArrayRef sizes, at::IntArrayRef strides) {
  Displacement displacement(work, op, engine::Fault::Index, /*wraps=*/true);
  for (size_t i = 0; i < sizes.size(); ++i) {
    displacement.add(work.read(iterator.tensor_base(2 + i)), sizes[i],
                     strides[i] / iterator.element_size(1));
  }
  if (sizes.empty()) {
    displacement.add(work.integer(0), 1, 1);
  }
  return displacement;
}

}  // namespace ext::aten
