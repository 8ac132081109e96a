#include "aten/linalg/products.h"

#include <ATen/Context.h>
#include <ATen/MemoryOverlap.h>
#include <c10/util/strides.h>

#include "aten/support/results.h"

namespace ext::aten {
namespace {

at::Tensor fit_for_blas(const at::Tensor& batch) {
  const at::Tensor plain =
      batch.is_conj() || batch.is_neg() ? batch.resolve_conj().resolve_neg() : batch;
  return leading_stride(plain, -2) || leading_stride(plain, -1)
             ? plain
             : plain.clone(at::MemoryFormat::Contiguous);
}

void add_factor(Work& work, const at::Tensor& batch) {
  at::DimVector strides(batch.strides());
  const std::optional<int64_t> between_rows = leading_stride(batch, -2);
  strides[batch.dim() - 2] = between_rows.value_or(1);
  strides.back() = between_rows ? 1 : batch.stride(-1);
  work.add_matrices(view_as(batch, batch.sizes(), strides));
}

// Half types stay in float until they are stored.
at::ScalarType sum_type_of(const at::Tensor& out) {
  return at::isReducedFloatingType(out.scalar_type()) ? at::kFloat : out.scalar_type();
}

Value times(Work& work, Value x, const at::Scalar& factor, at::ScalarType type) {
  return factor.equal(1) ? x : x * work.number(factor, type);
}

Value term_of(Work& work, const Addend& addend, at::ScalarType type) {
  return times(work, work.read(addend.tensor, type), addend.factor, type);
}

void finish(Work& work, const at::Tensor& out, Value sums, const at::Scalar& alpha,
            const Addend& addend) {
  const at::ScalarType type = sum_type_of(out);
  const Value scaled = times(work, sums, alpha, type);
  work.submit(out, addend.factor.equal(0) ? scaled : scaled + term_of(work, addend, type));
}

// BLAS has no such product, so it is a reduction over a broadcast.
at::Tensor integer_product(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b) {
  at::Tensor product = create_result(out.sizes(), {}, out.scalar_type(), out.device());
  at::DimVector sizes(a.sizes());
  sizes.push_back(b.size(-1));
  // Whichever of the last two dimensions is contiguous in `b` goes innermost.
  const bool by_rows = b.stride(-2) < b.stride(-1) || b.size(-1) < 8;
  const std::array<int64_t, 4> order{4, 3, by_rows ? 1 : 2, by_rows ? 2 : 1};
  Work work(out, sizes, at::IntArrayRef(order).slice(order.size() - sizes.size()));
  const Value left = work.read(a.unsqueeze(-1));
  work.submit(product, work.reduce(Reducer::Sum, left * work.read(b.unsqueeze(-3)),
                                   DimMask().set(a.dim() - 1)));
  return product;
}

void multiply_inexact(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b,
                      const at::Scalar& alpha, const Addend& addend) {
  ProductWork work(
      out, a, b,
      at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) ==
          at::Float32Precision::TF32);
  finish(work, out, work.sums(), alpha, addend);
}

}  // namespace

ProductWork::ProductWork(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b,
                         bool allows_tf32)
    : Work(out, c10::contiguous_strides(out.sizes())) {
  add_factor(*this, fit_for_blas(a));
  add_factor(*this, fit_for_blas(b));
  become(Product{out.dim() == 3 ? out.size(0) : 1, out.size(-2), out.size(-1), a.size(-1),
                 allows_tf32});
}

ProductWork::ProductWork(const at::Tensor& out, const at::Tensor& a, const at::Tensor& nibbles,
                         const at::Tensor& scales)
    : Work(out) {
  add_factor(*this, fit_for_blas(a));
  add_dense(view_as(nibbles, nibbles.sizes(), {}));
  add_dense(view_as(scales, scales.sizes(), {}));
  become(Product{1, out.size(0), out.size(1), a.size(1), false, a.size(1) / scales.size(0)});
}

std::optional<int64_t> leading_stride(const at::Tensor& batch, int64_t row_dim) {
  const int64_t column_dim = -3 - row_dim;
  const int64_t width = batch.size(column_dim);
  const int64_t stride = batch.size(row_dim) == 1 ? width : batch.stride(row_dim);
  const bool is_plain = !batch.is_conj() && !batch.is_neg();
  return is_plain && (width == 1 || batch.stride(column_dim) == 1) && stride >= width
             ? std::optional(stride)
             : std::nullopt;
}

void multiply_matrices(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b,
                       const at::Scalar& alpha, const Addend& addend) {
  if (out.numel() == 0) {
    return;
  }
  at::assert_no_internal_overlap(out);
  const bool is_inexact = out.is_floating_point() || out.is_complex();
  if (a.size(-1) > 0) {
    check_dtype("matmul", Dtypes::Numbers, out.scalar_type());
  }
  // As in BLAS, an alpha of 0 hides a NaN.
  if (a.size(-1) == 0 || alpha.equal(0)) {
    Work work(out);
    work.submit(out, addend.factor.equal(0) ? work.number(0, out.scalar_type())
                                            : term_of(work, addend, sum_type_of(out)));
  } else if (!is_inexact) {
    const at::Tensor product = integer_product(out, a, b);
    Work work(out);
    finish(work, out, work.read(product), alpha, addend);
  } else if (!leading_stride(out, -2) && leading_stride(out, -1)) {
    const at::Tensor term =
        addend.factor.equal(0) ? at::Tensor() : addend.tensor.expand(out.sizes()).mT();
    multiply_inexact(out.mT(), b.mT(), a.mT(), alpha, {term, addend.factor});
  } else {
    multiply_inexact(out, a, b, alpha, addend);
  }
}

}  // namespace ext::aten
