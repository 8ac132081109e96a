// Products with weights of 8 bits, which are widened as they are read.
#include "aten/linalg/products.h"
#include "aten/support/boxed.h"

namespace ext::aten {
namespace {

void check_factors(const char* op, const at::Tensor& a, const at::Tensor& b, int64_t depth_dim) {
  TORCH_CHECK(a.dim() == 2 && b.dim() == 2, op, ": expected two matrices, but got ", a.dim(),
              "D and ", b.dim(), "D tensors");
  TORCH_CHECK(a.size(1) == b.size(depth_dim), op, ": matrices of sizes ", a.sizes(), " and ",
              b.sizes(), " cannot be multiplied");
  TORCH_CHECK(b.scalar_type() == at::kChar, op, ": expected the second matrix to be int8, but got ",
              b.scalar_type());
}

// The weight has a row and a scale for each column of the result.
void weight_int8_mm(Outputs& outputs, const at::Tensor& a, const at::Tensor& weight,
                    const at::Tensor& scales) {
  check_factors("_weight_int8pack_mm", a, weight, 1);
  TORCH_CHECK(a.is_floating_point() && a.scalar_type() != at::kDouble,
              "_weight_int8pack_mm: expected the input to be a float of 32 or 16 bits, but got ",
              a.scalar_type());
  TORCH_CHECK(scales.dim() == 1 && scales.size(0) == weight.size(0) && scales.dtype() == a.dtype(),
              "_weight_int8pack_mm: expected ", weight.size(0), " scales of ", a.scalar_type(),
              ", but got sizes ", scales.sizes(), " of ", scales.scalar_type());
  const at::Tensor& out = outputs.prepare(0, {a.size(0), weight.size(0)}, {}, a.options());
  if (a.numel() == 0 || weight.numel() == 0) {
    out.zero_();
    return;
  }
  ProductWork work(out, a, weight.t());
  const Value sums = work.sums();
  work.submit(out, sums * work.read(scales, at::kFloat));
}

void int_mm(Outputs& outputs, const at::Tensor& a, const at::Tensor& b) {
  constexpr int64_t kExactInFloat = (1 << 24) / (256 * 128);  // terms
  check_factors("_int_mm", a, b, 0);
  TORCH_CHECK(a.scalar_type() == at::kChar || a.scalar_type() == at::kByte,
              "_int_mm: expected the first matrix to be int8 or uint8, but got ", a.scalar_type());
  const at::Tensor& out =
      outputs.prepare(0, {a.size(0), b.size(1)}, {}, a.options().dtype(at::kInt));
  const at::Tensor wide = a.to(at::kFloat);
  out.zero_();
  for (int64_t first = 0; first < a.size(1) && out.numel() > 0; first += kExactInFloat) {
    ProductWork work(out, wide.slice(1, first, first + kExactInFloat),
                     b.slice(0, first, first + kExactInFloat));
    const Value part = cast(work.sums(), DType::Int32);
    work.submit(out, part + work.read(out));
  }
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_weight_int8pack_mm"}, boxed(weight_int8_mm));
  define(library, {"_int_mm", "", "_int_mm.out"}, boxed(int_mm));
}

}  // namespace
}  // namespace ext::aten
