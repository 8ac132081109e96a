// Products with weights of 8 or 4 bits, which are widened as they are read.
#include <ATen/ops/constant_pad_nd.h>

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

// The sizes of a packed weight are those that CUDA gives it. Its contents are each device's own.
constexpr int64_t kPackedRows = 8;
constexpr int64_t kPackedTile = 16;

// Each byte of the weight has two neighbours of a row, with the first in its high bits.
void pack_int4(Outputs& outputs, const at::Tensor& weight, int64_t tiles) {
  TORCH_CHECK(weight.dim() == 2 && weight.scalar_type() == at::kByte,
              "_convert_weight_to_int4pack: expected a matrix of uint8, but got sizes ",
              weight.sizes(), " of ", weight.scalar_type());
  TORCH_CHECK(tiles == 2 || tiles == 4 || tiles == 8,
              "_convert_weight_to_int4pack: expected innerKTiles to be 2, 4 or 8, but got ", tiles);
  const int64_t rows = round_up(weight.size(0), kPackedRows);
  const int64_t bytes = round_up(weight.size(1), tiles * kPackedTile / 2);
  const at::Tensor& out =
      outputs.prepare(0, {rows / kPackedRows, 2 * bytes / (tiles * kPackedTile), 32, tiles / 2}, {},
                      weight.options().dtype(at::kInt));
  if (out.numel() == 0) {
    return;
  }
  constexpr int64_t kPairs = Product::kNibbleRun / 4;  // in half a run
  const at::Tensor halves =
      at::constant_pad_nd(weight, {0, bytes - weight.size(1), 0, rows - weight.size(0)})
          .reshape({-1, 2, kPairs, 1});
  const at::Tensor packed = out.view(at::kByte).view({-1, kPairs, 2});
  Work work(packed);
  const Value shift = cast((1 - work.coordinate(2)) * 4, DType::UInt8);
  const auto number_in = [&](int half) {
    return (work.read(halves.select(1, half)) >> shift) & 15;
  };
  const Value low = number_in(0);
  work.submit(packed, low | (number_in(1) * 16));
}

void weight_int4_mm(Outputs& outputs, const at::Tensor& a, const at::Tensor& packed,
                    int64_t group_size, const at::Tensor& scales) {
  TORCH_CHECK(a.dim() == 2 && a.is_floating_point() && a.scalar_type() != at::kDouble,
              "_weight_int4pack_mm: expected a matrix of floats of 32 or 16 bits, but got sizes ",
              a.sizes(), " of ", a.scalar_type());
  TORCH_CHECK(packed.dim() == 4 && packed.scalar_type() == at::kInt && packed.size(2) == 32 &&
                  packed.size(1) * packed.size(3) * 2 * kPackedTile == a.size(1),
              "_weight_int4pack_mm: expected what _convert_weight_to_int4pack makes of rows of ",
              a.size(1), ", but got sizes ", packed.sizes(), " of ", packed.scalar_type());
  TORCH_CHECK((group_size == 32 || group_size == 64 || group_size == 128 || group_size == 256) &&
                  a.size(1) % group_size == 0,
              "_weight_int4pack_mm: expected a group size of 32, 64, 128 or 256 that divides ",
              a.size(1), ", but got ", group_size);
  const std::array<int64_t, 3> scale_sizes{a.size(1) / group_size, packed.size(0) * kPackedRows, 2};
  TORCH_CHECK(scales.sizes() == scale_sizes && scales.dtype() == a.dtype(),
              "_weight_int4pack_mm: expected scales and zeros of sizes ",
              at::IntArrayRef(scale_sizes), " of ", a.scalar_type(), ", but got ", scales.sizes(),
              " of ", scales.scalar_type());
  const at::Tensor& out = outputs.prepare(0, {a.size(0), scales.size(1)}, {}, a.options());
  if (a.numel() == 0 || packed.numel() == 0) {
    out.zero_();
    return;
  }
  ProductWork work(out, a, packed.contiguous().view(at::kByte), scales.contiguous());
  work.submit(out, work.sums());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_convert_weight_to_int4pack"}, boxed(pack_int4));
  define(library, {"_weight_int4pack_mm"}, boxed(weight_int4_mm));
  define(library, {"_weight_int8pack_mm"}, boxed(weight_int8_mm));
  define(library, {"_int_mm", "", "_int_mm.out"}, boxed(int_mm));
}

}  // namespace
}  // namespace ext::aten
