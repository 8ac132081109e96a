// copy_ within a device, and the choice between that and a transfer.
#include "aten/tensors/copy.h"

#include <ATen/TensorIterator.h>
#include <ATen/ops/empty_strided.h>

#include "aten/support/define.h"
#include "aten/support/fallback.h"
#include "aten/support/named_tensors.h"
#include "aten/support/results.h"
#include "aten/support/work.h"
#include "aten/tensors/narrow_types.h"

namespace ext::aten {
namespace {

// Through the CPU, and in full: the source may be of another shape or dtype.
void copy_through_cpu(const at::Tensor& to, const at::Tensor& from) {
  const at::Tensor staged =
      at::empty_strided(from.sizes(), dense_strides_of(from), from.options().device(at::kCPU));
  download(staged, from, /*non_blocking=*/false);
  upload(to, staged, /*non_blocking=*/false);
}

at::Tensor copy_from(const at::Tensor& from, const at::Tensor& to, bool non_blocking) {
  engine::Call::rename(to.is_cpu() ? "a copy to CPU" : from.is_cpu() ? "a copy from CPU" : "copy_");
  const IgnoreNames ignore_names;
  for (const at::Tensor* tensor : {&from, &to}) {
    TORCH_CHECK(tensor->is_cpu() || tensor->is_privateuseone(), "Cannot copy from ", from.device(),
                " to ", to.device(), " directly. Go through the CPU.");
  }
  const bool are_the_same_elements =
      to.is_alias_of(from) && to.storage_offset() == from.storage_offset() &&
      to.sizes() == from.sizes() && to.strides() == from.strides() && to.dtype() == from.dtype() &&
      to.is_conj() == from.is_conj() && to.is_neg() == from.is_neg();
  if (are_the_same_elements) {
    return to;
  }
  // Checks shapes and overlap.
  at::TensorIteratorConfig()
      .add_output(to)
      .add_const_input(from)
      .resize_outputs(false)
      .check_all_same_dtype(false)
      .check_all_same_device(false)
      .build();
  if (to.numel() == 0) {
    return to;
  }
  if (from.is_cpu()) {
    upload(to, from, non_blocking);
  } else if (to.is_cpu()) {
    download(to, from, non_blocking);
  } else if (!can_convert(to.scalar_type(), from.scalar_type())) {
    note_fallback("aten::copy_");
    copy_through_cpu(to, from);
  } else {
    if (from.is_complex() && !to.is_complex() && to.scalar_type() != at::kBool) {
      TORCH_WARN_ONCE("Casting complex values to real discards the imaginary part");
    }
    if (to.device() == from.device()) {
      copy_on_device(to, from);
    } else {
      copy_between_devices(to, from, non_blocking);
    }
  }
  return to;
}

at::Tensor copy_from_and_resize(const at::Tensor& from, const at::Tensor& to) {
  return copy_from(from, to.resize_(from.sizes()), /*non_blocking=*/false);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_copy_from"}, copy_from);
  define(library, {"_copy_from_and_resize"}, copy_from_and_resize);
}

// These keys' fallbacks work by copying, so the copy itself must honour their bits.
TORCH_LIBRARY_IMPL(aten, Conjugate, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}
TORCH_LIBRARY_IMPL(aten, Negative, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

}  // namespace

bool can_convert(at::ScalarType to, at::ScalarType from) {
  const auto is_known = [](at::ScalarType type) { return is_native(type) || is_narrow(type); };
  return to == from || (is_known(to) && is_known(from));
}

void copy_on_device(const at::Tensor& to, const at::Tensor& from, bool is_transfer) {
  Work work(to);
  if (is_transfer) {
    work.mark_as_transfer();
  }
  const bool is_plain_move =
      to.dtype() == from.dtype() && to.is_conj() == from.is_conj() && to.is_neg() == from.is_neg();
  // A native dtype keeps its type, so that the copy fuses with what it reads and what reads it.
  if (is_plain_move && !is_native(to.scalar_type()) && to.itemsize() <= sizeof(uint64_t)) {
    const DType bits = integer_of_size(to.itemsize(), /*is_signed=*/false);
    work.store(view_of(to, bits), work.load(view_of(from, bits)));
  } else {
    write_any(work, to, read_any(work, from));
  }
  work.submit();
}

}  // namespace ext::aten
