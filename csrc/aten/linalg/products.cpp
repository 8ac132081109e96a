#include "aten/linalg/products.h"

#include <ATen/Context.h>
#include <ATen/MemoryOverlap.h>

#include "aten/support/results.h"
#include "aten/support/routines.h"

namespace ext::aten {
namespace {

// The stride between rows, if they are as BLAS wants them.
std::optional<int64_t> leading_stride(const at::Tensor& batch, int64_t row_dim) {
  const int64_t column_dim = -3 - row_dim;
  const int64_t width = batch.size(column_dim);
  const int64_t stride = batch.size(row_dim) == 1 ? width : batch.stride(row_dim);
  const bool is_plain = !batch.is_conj() && !batch.is_neg();
  return is_plain && (width == 1 || batch.stride(column_dim) == 1) && stride >= width
             ? std::optional(stride)
             : std::nullopt;
}

at::Tensor fit_for_blas(const at::Tensor& batch) {
  const at::Tensor plain =
      batch.is_conj() || batch.is_neg() ? batch.resolve_conj().resolve_neg() : batch;
  return leading_stride(plain, -2) || leading_stride(plain, -1)
             ? plain
             : plain.clone(at::MemoryFormat::Contiguous);
}

Matrices matrices_of(const at::Tensor& batch, bool will_write = false) {
  const bool is_transposed = !leading_stride(batch, -2);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() checks
  const int64_t leading = leading_stride(batch, is_transposed ? -1 : -2).value();
  return {memory_of(batch, will_write), batch.dim() == 3 ? batch.stride(0) : 0, leading,
          is_transposed};
}

// BLAS has no such product, so it is a reduction over a broadcast.
void multiply_integers(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b,
                       const at::Scalar& alpha, const at::Scalar& beta) {
  const at::Tensor product = create_result(out.sizes(), {}, out.scalar_type(), out.device());
  const std::array sizes{a.size(0), a.size(1), a.size(2), b.size(2)};
  // Whichever of the last two dimensions is contiguous in `b` goes innermost.
  const bool by_rows = b.stride(1) < b.stride(2) || b.size(2) < 8;
  Work work(out, sizes, {4, 3, by_rows ? 1 : 2, by_rows ? 2 : 1});
  const Value left = work.read(a.unsqueeze(3));
  work.submit(product, work.reduce(Reducer::Sum, left * work.read(b.unsqueeze(1)),
                                   engine::DimMask().set(2)));

  Work scale(out);
  const Value scaled =
      apply(Op::Mul, {scale.read(product), scale.number(alpha, out.scalar_type())});
  scale.submit(out, beta.equal(0)
                        ? scaled
                        : mul_add(scale.read(out), scale.number(beta, out.scalar_type()), scaled));
}

}  // namespace

void multiply_matrices(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b,
                       const at::Scalar& alpha, const at::Scalar& beta) {
  if (out.numel() == 0) {
    return;
  }
  at::assert_no_internal_overlap(out);
  const int64_t batch = out.dim() == 3 ? out.size(0) : 1;
  if (a.size(-1) == 0) {
    beta.equal(0) ? out.zero_()
                  : out.mul_(out.is_floating_point() || out.is_complex() ? beta : beta.toLong());
    return;
  }
  check_dtype("matmul", Dtypes::Numbers, out.scalar_type());
  if (!out.is_floating_point() && !out.is_complex()) {
    const auto as_batch = [](const at::Tensor& tensor) {
      return tensor.dim() == 3 ? tensor : tensor.unsqueeze(0);
    };
    multiply_integers(as_batch(out), as_batch(a), as_batch(b), alpha, beta);
  } else if (!leading_stride(out, -2) && leading_stride(out, -1)) {
    multiply_matrices(out.mT(), b.mT(), a.mT(), alpha, beta);
  } else if (!leading_stride(out, -2) || out.is_alias_of(a) || out.is_alias_of(b) ||
             (batch > 1 && out.stride(0) < out.size(1) * out.stride(1))) {
    // Column by column, as on CPU, so that the host's BLAS rounds alike.
    const at::Tensor plain = out.mT().clone(at::MemoryFormat::Contiguous).mT();
    multiply_matrices(plain, a, b, alpha, beta);
    out.copy_(plain);
  } else {
    const at::Tensor left = fit_for_blas(a);
    const at::Tensor right = fit_for_blas(b);
    const auto factor = [&](const at::Scalar& number) {
      return out.is_complex() ? std::complex<double>(number.toComplexDouble())
                              : std::complex<double>(number.toDouble());
    };
    const bool allow_tf32 =
        at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) ==
        at::Float32Precision::TF32;
    run({Matmul{to_dtype(out.scalar_type()), batch, out.size(-2), out.size(-1), a.size(-1),
                matrices_of(left), matrices_of(right), matrices_of(out, /*will_write=*/true),
                factor(alpha), factor(beta), allow_tf32}},
        out);
  }
}

}  // namespace ext::aten
