// Copies to and from a device. What crosses is one dense block; the CPU converts dtypes if it is
// one end, and a kernel gathers or scatters where a device tensor has gaps.
#include <ATen/EmptyTensor.h>
#include <ATen/ops/_local_scalar_dense_native.h>

#include "aten/support/define.h"
#include "aten/support/results.h"
#include "aten/support/work.h"
#include "aten/tensors/copy.h"
#include "runtime/allocator.h"
#include "runtime/transfers.h"

namespace ext::aten {
namespace {

bool have_same_bytes(const at::Tensor& a, const at::Tensor& b) {
  if (a.dtype() != b.dtype() || a.sizes() != b.sizes() || a.is_conj() != b.is_conj() ||
      a.is_neg() != b.is_neg()) {
    return false;
  }
  for (int64_t dim = 0; dim < a.dim(); ++dim) {
    if (a.size(dim) > 1 && a.stride(dim) != b.stride(dim)) {
      return false;
    }
  }
  return true;
}

// A CPU tensor whose bytes mean what those of a dense device tensor do.
at::Tensor cpu_twin_of(const at::Tensor& dense) {
  at::Tensor twin(
      at::detail::empty_strided_cpu(dense.sizes(), dense.strides(), dense.scalar_type()));
  twin._set_conj(dense.is_conj());
  twin._set_neg(dense.is_neg());
  return twin;
}

at::Tensor dense_twin_of(const at::Tensor& tensor) {
  return create_result(tensor.sizes(), dense_strides_of(tensor), tensor.scalar_type(),
                       tensor.device());
}

runtime::DeviceBytes bytes_of(const at::Tensor& dense) {
  return {view_of(dense, DType::UInt8).buffer, dense.storage_offset() * dense.itemsize(),
          dense.nbytes(), stream_for(dense)};
}

at::Scalar local_scalar_dense(const at::Tensor& self) {
  engine::Call::rename("item");
  TORCH_CHECK(self.numel() > 0, "_local_scalar_dense: Empty tensor not supported");
  const at::Tensor first = self.numel() == 1 ? self : self.as_strided({}, {});
  const at::Tensor element = cpu_twin_of(first);
  runtime::download(element.mutable_data_ptr(), bytes_of(first), /*non_blocking=*/false);
  return at::native::_local_scalar_dense_cpu(element);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_local_scalar_dense"}, local_scalar_dense);
}

}  // namespace

void upload(const at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  const bool goes_as_it_is = to.is_non_overlapping_and_dense() && have_same_bytes(to, from);
  if (runtime::is_pinned(from.const_data_ptr())) {
    if (goes_as_it_is) {
      runtime::upload(bytes_of(to), from.const_data_ptr(), non_blocking);
      return;
    }
    // The CPU is about to read it, and a download into it may still be queued.
    runtime::wait_for_queued(stream_for(to));
  }
  // A single number travels as a kernel's argument, which needs no flush.
  if (from.numel() == 1 && is_native(from.scalar_type()) && is_native(to.scalar_type())) {
    Work work(to);
    work.mark_as_transfer();
    work.submit(to, work.read(from, to.scalar_type()));
  } else if (!to.is_non_overlapping_and_dense()) {
    const at::Tensor dense = dense_twin_of(to);
    upload(dense, from, non_blocking);
    copy_on_device(to, dense, /*is_transfer=*/true);
  } else {
    const at::Tensor twin = goes_as_it_is ? from : cpu_twin_of(to).copy_(from);
    runtime::upload(bytes_of(to), twin.const_data_ptr(), non_blocking);
  }
}

void download(const at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  if (!from.is_non_overlapping_and_dense()) {
    const at::Tensor dense = dense_twin_of(from);
    copy_on_device(dense, from, /*is_transfer=*/true);
    download(to, dense, non_blocking);
  } else if (have_same_bytes(to, from)) {
    runtime::download(to.mutable_data_ptr(), bytes_of(from), non_blocking);
  } else {
    const at::Tensor twin = cpu_twin_of(from);
    runtime::download(twin.mutable_data_ptr(), bytes_of(from), /*non_blocking=*/false);
    to.copy_(twin);
  }
}

void copy_between_devices(const at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  if (!from.is_non_overlapping_and_dense()) {
    const at::Tensor dense = dense_twin_of(from);
    copy_on_device(dense, from, /*is_transfer=*/true);
    copy_between_devices(to, dense, non_blocking);
    return;
  }
  if (have_same_bytes(to, from)) {
    runtime::relay(bytes_of(to), bytes_of(from), non_blocking);
    return;
  }
  const at::Tensor twin =
      create_result(from.sizes(), from.strides(), from.scalar_type(), to.device());
  twin._set_conj(from.is_conj());
  twin._set_neg(from.is_neg());
  runtime::relay(bytes_of(twin), bytes_of(from), non_blocking);
  copy_on_device(to, twin, /*is_transfer=*/true);
}

}  // namespace ext::aten
