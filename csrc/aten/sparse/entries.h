// The entries of sparse tensors, whatever their layout.
#pragma once

#include <ATen/core/Tensor.h>

namespace ext::aten {

// The same entries in COO. It may share them.
at::Tensor as_coo(const at::Tensor& sparse);

// Makes a COO tensor hold these entries, of a tensor of the model's sizes.
void set_entries(const at::Tensor& out, const at::Tensor& model, const at::Tensor& indices,
                 const at::Tensor& values, bool is_coalesced);
at::Tensor with_entries(const at::Tensor& model, const at::Tensor& indices,
                        const at::Tensor& values, bool is_coalesced);

// The row-major position of each column of COO indices.
at::Tensor positions_of(const at::Tensor& indices, at::IntArrayRef sizes);

// A COO tensor's indices, for a dense tensor of its sizes.
c10::List<std::optional<at::Tensor>> index_list_of(const at::Tensor& coo);

[[noreturn]] void refuse_layouts(const char* op, std::initializer_list<at::Tensor> tensors);

}  // namespace ext::aten
