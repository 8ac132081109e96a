// Operators that move or mask elements by their position: cat, flip, tril and their like.
#include <ATen/MemoryOverlap.h>
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/ops/cat_meta.h>
#include <ATen/ops/roll_native.h>
#include <ATen/ops/tril_meta.h>
#include <ATen/ops/triu_meta.h>

#include <span>

#include "aten/support/define.h"
#include "aten/support/results.h"
#include "aten/support/work.h"

namespace ext::aten {
namespace {

using namespace at::meta;

struct Part {
  const at::Tensor* tensor;
  int64_t start;
};

// Small parts of one shape share a kernel, whose launch would take longer than their copies. A few
// stay apart, so that each can fuse with what makes it.
void write_parts(const at::Tensor& out, int64_t dim, std::span<Part> parts) {
  constexpr size_t kFewParts = 16;
  constexpr size_t kPartsInAKernel = 12;
  constexpr int64_t kSmallPart = 1 << 12;
  const auto length_of = [&](const Part& part) { return part.tensor->size(dim); };
  const bool are_many = parts.size() > kFewParts;
  if (are_many) {
    std::ranges::stable_sort(parts, {}, length_of);
  }
  const engine::View whole = view_of(out, to_dtype(out.scalar_type()));
  while (!parts.empty()) {
    const at::Tensor& first = *parts[0].tensor;
    Work work(out, first.sizes(), out.strides());
    size_t room = are_many && first.numel() <= kSmallPart ? kPartsInAKernel : 1;
    for (; room > 0 && !parts.empty() && length_of(parts[0]) == first.size(dim); --room) {
      engine::View place = whole;
      place.offset += parts[0].start * out.stride(dim);
      place.sizes = first.sizes();
      work.store(std::move(place), work.read(*parts[0].tensor));
      parts = parts.subspan(1);
    }
    work.submit();
  }
}

void concatenate(Outputs& outputs, const at::ITensorListRef& tensors, int64_t dim) {
  const at::Tensor* first = nullptr;
  for (const at::Tensor& tensor : tensors) {
    first = first == nullptr ? &tensor : first;
    TORCH_CHECK(tensor.device() == first->device(),
                "Expected all tensors to be on the same device, but found at least two devices, ",
                first->device(), " and ", tensor.device(), "!");
  }
  dim = Inferred<structured_cat>(outputs).meta(tensors, dim).dim;
  const IgnoreNames ignore_names;
  const at::Tensor& out = outputs[0];
  std::vector<Part> parts;
  int64_t start = 0;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.numel() == 0) {
      continue;
    }
    // A new result overlaps nothing, so its parts need no views and no checks.
    if (outputs.form() == Outputs::Form::Functional && tensor.dtype() == out.dtype() &&
        is_native(out.scalar_type())) {
      parts.push_back({&tensor, start});
    } else {
      out.narrow(dim, start, tensor.size(dim)).copy_(tensor);
    }
    start += tensor.size(dim);
  }
  if (!parts.empty()) {
    write_parts(out, dim, parts);
  }
}

// Copies convert every dtype, so these need no fallback for those that are not native.
at::Tensor cat(const at::ITensorListRef& tensors, int64_t dim) {
  Outputs outputs;
  concatenate(outputs, tensors, dim);
  return outputs[0];
}

at::Tensor& cat_out(const at::ITensorListRef& tensors, int64_t dim, at::Tensor& out) {
  Outputs outputs(Outputs::Form::Out, out);
  concatenate(outputs, tensors, dim);
  return out;
}

// Unlike a tensor, a view can have negative strides.
void flip(Outputs& outputs, const at::Tensor& self, at::IntArrayRef dims) {
  const auto flipped = at::dim_list_to_bitset(dims, self.dim());
  const at::Tensor& out = outputs.prepare(0, self.sizes(), dense_strides_of(self), self.options());
  engine::View backwards = view_of(self, to_dtype(self.scalar_type()));
  at::DimVector strides(self.strides());
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if (flipped[dim]) {
      backwards.offset += (self.size(dim) - 1) * strides[dim];
      strides[dim] = -strides[dim];
    }
  }
  backwards.strides = strides;
  Work work(out);
  work.submit(out, work.load(std::move(backwards)));
}

template <class Meta, bool kUpper>
void triangle(Outputs& outputs, const at::Tensor& self, int64_t diagonal) {
  Inferred<Meta>(outputs).meta(self, diagonal);
  const at::Tensor& out = outputs[0];
  at::assert_no_internal_overlap(out);
  Work work(out);
  const Value above =
      apply(Op::Sub, {work.coordinate(out.dim() - 1), work.coordinate(out.dim() - 2)});
  const Value limit = work.number(diagonal, at::kLong);
  const Value x = work.read(self, self.scalar_type());
  work.submit(out, where(kUpper ? above >= limit : above <= limit, x, constant(x, 0)));
}

// The default kernel raises other errors than CPU's, and has no out= form.
at::Tensor narrowed(const at::Tensor& self, int64_t dim, int64_t start, int64_t length) {
  TORCH_CHECK(self.dim() == 0 || dim < self.dim(), "Dimension out of range: ", dim,
              " in a tensor of ", self.dim(), " dimensions");
  self.narrow(dim, start, 0);  // checks the dimension and the start
  const int64_t size = self.size(dim);
  TORCH_CHECK(length >= 0, "start (", start < 0 ? start + size : start, ") + length (", length,
              ") exceeds dimension size (", size, ").");
  return self.narrow(dim, start, length);
}

at::Tensor narrow_copy(const at::Tensor& self, int64_t dim, int64_t start, int64_t length) {
  return narrowed(self, dim, start, length).clone(at::MemoryFormat::Contiguous);
}

at::Tensor& narrow_copy_out(const at::Tensor& self, int64_t dim, int64_t start, int64_t length,
                            at::Tensor& out) {
  const at::Tensor part = narrowed(self, dim, start, length);
  TORCH_CHECK(out.dtype() == self.dtype() && out.device() == self.device(),
              "narrow_copy expected an out tensor of ", self.dtype(), " on ", self.device(),
              ", but got ", out.dtype(), " on ", out.device());
  out.resize_(part.sizes()).copy_(part);
  return out;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"cat"}, cat);
  define(library, {"cat.out"}, cat_out);
  define(library, {"flip", "", ""}, flip);
  define(library, forms_of("tril"), triangle<structured_tril, false>);
  define(library, forms_of("triu"), triangle<structured_triu, true>);
  define(library, {"narrow_copy"}, narrow_copy);
  define(library, {"narrow_copy.out"}, narrow_copy_out);
  define(library, {"roll"}, at::native::roll);
}

}  // namespace
}  // namespace ext::aten
