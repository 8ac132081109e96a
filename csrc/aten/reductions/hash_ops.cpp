// hash_tensor. No reducer takes an exclusive or, so maps fold several slices at a time.
#include <ATen/ops/hash_tensor_meta.h>

#include "aten/reductions/reducing.h"
#include "aten/support/boxed.h"

namespace ext::aten {
namespace {

Value hashed(Work& work, const at::Tensor& part) {
  return bit_cast(work.read(part, part.is_floating_point() ? at::kDouble : at::kLong),
                  DType::UInt64);
}

// Leaves fewer slices along the dimension, with the same exclusive or.
at::Tensor folded_once(const at::Tensor& words, int64_t dim) {
  constexpr int64_t kSlicesAtATime = 8;
  const int64_t slices = std::min(words.size(dim), kSlicesAtATime);
  const int64_t length = words.size(dim) / slices;
  const int64_t rest = words.size(dim) % slices;
  const at::Tensor model = words.narrow(dim, 0, length + rest);
  at::Tensor result =
      create_result(model.sizes(), dense_strides_of(model), at::kUInt64, words.device());
  const auto fold = [&](int64_t to, int64_t from, int64_t size, int64_t count) {
    const at::Tensor part = result.narrow(dim, to, size);
    Work work(part);
    Value hash = hashed(work, words.narrow(dim, from, size));
    for (int64_t slice = 1; slice < count; ++slice) {
      hash = hash ^ hashed(work, words.narrow(dim, from + slice * size, size));
    }
    work.submit(part, hash);
  };
  fold(0, 0, length, slices);
  fold(length, length * slices, rest, 1);
  return result;
}

void hash_tensor(Outputs& outputs, const at::Tensor& self, at::IntArrayRef dims, bool keepdim,
                 int64_t mode) {
  Inferred<at::meta::structured_hash_tensor>(outputs).meta(self, dims, keepdim, mode);
  TORCH_CHECK(mode == 0, "Unknown hash_tensor mode: ", mode);
  check_dtype("hash_tensor", Dtypes::Real, self.scalar_type());
  const at::Tensor& out = outputs[0];
  if (self.numel() == 0) {
    out.zero_();
    return;
  }
  const DimMask mask = mask_of(self, dims);
  at::Tensor words = out.numel() == 1 && self.is_contiguous() ? self.view(-1) : self;
  for (int64_t dim = 0; dim < words.dim(); ++dim) {
    while ((mask[dim] || out.numel() == 1) && words.size(dim) > 1) {
      words = folded_once(words, dim);
    }
  }
  Work work(out);
  write_result(work, out, hashed(work, words.reshape(out.sizes())));
  work.submit();
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"hash_tensor", "", "hash_tensor.out"}, boxed(hash_tensor));
}

}  // namespace
}  // namespace ext::aten
