#include "aten/sparse/entries.h"

#include <ATen/SparseTensorImpl.h>
#include <ATen/ops/empty.h>

#include "aten/support/results.h"
#include "aten/support/work.h"

namespace ext::aten {

at::Tensor as_coo(const at::Tensor& sparse) {
  return sparse.is_sparse() ? sparse : sparse.to_sparse();
}

void set_entries(const at::Tensor& out, const at::Tensor& model, const at::Tensor& indices,
                 const at::Tensor& values, bool is_coalesced) {
  auto* impl = static_cast<at::SparseTensorImpl*>(out.unsafeGetTensorImpl());
  impl->raw_resize_(indices.size(0), values.dim() - 1, at::DimVector(model.sizes()));
  impl->set_indices_and_values_unsafe(indices, values.to(out.scalar_type()));
  impl->set_coalesced(is_coalesced);
}

at::Tensor with_entries(const at::Tensor& model, const at::Tensor& indices,
                        const at::Tensor& values, bool is_coalesced) {
  at::Tensor out = at::empty({0}, values.options().layout(at::kSparse));
  set_entries(out, model, indices, values, is_coalesced);
  return out;
}

at::Tensor positions_of(const at::Tensor& indices, at::IntArrayRef sizes) {
  at::Tensor positions = create_result({indices.size(1)}, {}, at::kLong, indices.device());
  Work work(positions);
  Value position = work.integer(0);
  for (int64_t dim = 0; dim < indices.size(0); ++dim) {
    const Value index = work.read(indices[dim], at::kLong);
    position = dim == 0 ? index : mul_add(position, work.integer(sizes[dim]), index);
  }
  work.submit(positions, position);
  return positions;
}

c10::List<std::optional<at::Tensor>> index_list_of(const at::Tensor& coo) {
  c10::List<std::optional<at::Tensor>> list;
  for (const at::Tensor& index : coo._indices().unbind()) {
    list.push_back(index);
  }
  return list;
}

void refuse_layouts(const char* op, std::initializer_list<at::Tensor> tensors) {
  std::string layouts;
  for (const at::Tensor& tensor : tensors) {
    layouts += c10::str(layouts.empty() ? "" : ", ", tensor.layout());
  }
  C10_THROW_ERROR(
      NotImplementedError,
      c10::str(op, " has no kernel for sparse tensors of these layouts on the ext device: ",
               layouts, ". Call to_dense() first, or keep them on the CPU."));
}

}  // namespace ext::aten
