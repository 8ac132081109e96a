#include "targets/host/products/library.h"

#include <ATen/Context.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/bmm_cpu_dispatch.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/mm_cpu_dispatch.h>

#include "targets/host/libraries/plain_dispatch.h"
#include "targets/host/simd/product_kernels.h"
#include "targets/host/tiles/strided.h"

// Null where LibTorch has no MKL.
extern "C" [[gnu::weak]] void cblas_gemm_bf16bf16f32(int order, int a_operation, int b_operation,
                                                     int rows, int columns, int depth, float alpha,
                                                     const uint16_t* a, int a_leading,
                                                     const uint16_t* b, int b_leading, float beta,
                                                     float* c, int c_leading);
extern "C" [[gnu::weak]] void sgemm_(const char* a_operation, const char* b_operation,
                                     const int* rows, const int* columns, const int* depth,
                                     const float* alpha, const float* a, const int* a_leading,
                                     const float* b, const int* b_leading, const float* beta,
                                     float* c, const int* c_leading);

namespace ext::host {
namespace {

at::ScalarType scalar_type_of(DType dtype) {
  switch (dtype) {
    case DType::Float16:
      return at::kHalf;
    case DType::BFloat16:
      return at::kBFloat16;
    case DType::Float32:
      return at::kFloat;
    case DType::Float64:
      return at::kDouble;
    case DType::Complex64:
      return at::kComplexFloat;
    default:
      return at::kComplexDouble;
  }
}

bool has_bfloat16_instructions() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16") != 0 &&
         tile_kernels().instruction_set == std::string_view("avx512");
#else
  return false;
#endif
}

bool fits_an_int(const Array& array) { return array.access.span < INT_MAX; }

// MKL keeps a lead of a tenth there, which is more than an epilogue gains.
bool is_quicker_when_large([[maybe_unused]] const BoundKernel& bound,
                           [[maybe_unused]] const Product& product) {
#ifdef __x86_64__
  constexpr int64_t kLarge = 960;
  const auto is_plain = [](const Array& array) {
    return array.access.dtype == DType::Float64 ||
           (array.access.dtype == DType::Float32 && fits_an_int(array) && sgemm_ != nullptr);
  };
  return std::min({product.rows, product.columns, product.depth}) >= kLarge &&
         std::ranges::all_of(bound.kernel->arrays, is_plain) && at::hasMKL() &&
         __builtin_cpu_is("intel") != 0;
#else
  return false;
#endif
}

bool is_quicker_in_bfloat16(const BoundKernel& bound) {
  const auto& arrays = bound.kernel->arrays;
  return arrays[0].access.dtype == DType::BFloat16 && arrays[1].access.dtype == DType::BFloat16 &&
         has_bfloat16_instructions();
}

// Only MKL sums bfloat16 into floats, which a bias needs to round once. It is quick only with AMX.
bool can_sum_into_floats() {
#ifdef __x86_64__
  return cblas_gemm_bf16bf16f32 != nullptr && __builtin_cpu_supports("amx-bf16") != 0;
#else
  return false;
#endif
}

// Not through ATen, which would follow the float32 precision that is set now, long after the call.
void sum_into_floats(const BoundKernel& bound, const Product& product, float* sums) {
  struct Factor {
    bool is_transposed;
    int leading;
    const std::byte* start;
  };
  const int rows = product.rows;
  const int columns = product.columns;
  const int depth = product.depth;
  for (int64_t matrix = 0; matrix < product.batch; ++matrix) {
    const auto factor = [&](int index) {
      const auto& [access, row_stride, column_stride, is_written] = bound.kernel->arrays[index];
      return Factor{
          column_stride != 1, static_cast<int>(std::max(row_stride, column_stride)),
          bound.address_of(index) + offset_of(access.layout, matrix) * size_of(access.dtype)};
    };
    const Factor a = factor(Product::kLeft);
    const Factor b = factor(Product::kRight);
    float* c = sums + matrix * product.rows * product.columns;
    if (bound.kernel->arrays[Product::kLeft].access.dtype == DType::Float32) {
      constexpr float kOne = 1;
      constexpr float kZero = 0;
      // By columns, so this is the transposed product.
      sgemm_(b.is_transposed ? "T" : "N", a.is_transposed ? "T" : "N", &columns, &rows, &depth,
             &kOne, reinterpret_cast<const float*>(b.start), &b.leading,
             reinterpret_cast<const float*>(a.start), &a.leading, &kZero, c, &columns);
    } else {
      constexpr int kRowMajor = 101;
      constexpr int kAsItIs = 111;
      constexpr int kTransposed = 112;
      cblas_gemm_bf16bf16f32(kRowMajor, a.is_transposed ? kTransposed : kAsItIs,
                             b.is_transposed ? kTransposed : kAsItIs, rows, columns, depth, 1,
                             reinterpret_cast<const uint16_t*>(a.start), a.leading,
                             reinterpret_cast<const uint16_t*>(b.start), b.leading, 0, c, columns);
    }
  }
}

}  // namespace

bool library_multiplies(const BoundKernel& bound, const Product& product) {
  if (is_complex(bound.kernel->arrays[Product::kLeft].access.dtype) ||
      is_quicker_when_large(bound, product)) {
    return true;
  }
  return std::min(product.rows, product.columns) > ProductLoops<float>::kFewRows &&
         is_quicker_in_bfloat16(bound) &&
         (Landing(bound).dtype() == DType::BFloat16 ||
          (can_sum_into_floats() && std::ranges::all_of(bound.kernel->arrays, fits_an_int)));
}

void multiply_by_library(const BoundKernel& bound, const Product& product, const Landing& landing) {
  const auto [batch, rows, columns, depth, allows_tf32, group_size] = product;
  if (landing.dtype() == DType::Float32) {
    sum_into_floats(bound, product, reinterpret_cast<float*>(landing.place()));
    return;
  }
  const PlainDispatch plain;
  const at::TensorOptions options(scalar_type_of(landing.dtype()));
  const auto alias = [&](int index, int64_t height, int64_t width) {
    const Array& array = bound.kernel->arrays[index];
    return at::from_blob(bound.address_of(index), {product.batch, height, width},
                         {offset_of(array.access.layout, 1), array.row_stride, array.column_stride},
                         options);
  };
  const at::Tensor a = alias(Product::kLeft, rows, depth);
  const at::Tensor b = alias(Product::kRight, depth, columns);
  at::Tensor sums = at::from_blob(landing.place(), {batch, rows, columns}, options);
  if (batch == 1) {
    sums = sums[0];
    at::cpu::mm_out(sums, a[0], b[0]);
  } else {
    at::cpu::bmm_out(sums, a, b);
  }
}

// LibTorch's gradient of a dilated depthwise weight is wrong in bfloat16 with channels last.
bool library_convolves(const BoundKernel& bound, const Convolution& convolution) {
  return convolution.groups == 1 && volume(convolution.axes, &Convolution::Axis::dilation) == 1 &&
         is_quicker_in_bfloat16(bound) && Landing(bound).dtype() == DType::BFloat16;
}

void convolve_by_library(const BoundKernel& bound, const Convolution& convolution,
                         c10::function_ref<void(std::byte*)> finish) {
  using enum Convolution::Result;
  const PlainDispatch plain;
  const auto& [result, has_channels_last, images, groups, wide_channels, narrow_channels, axes,
               allows_tf32] = convolution;
  at::DimVector wide{images, groups * wide_channels};
  at::DimVector narrow{images, groups * narrow_channels};
  at::DimVector weight{groups * narrow_channels, wide_channels};
  at::DimVector stride;
  at::DimVector padding;
  at::DimVector dilation;
  at::DimVector output_padding;
  const bool is_flat =
      axes[0].wide == 1 && axes[0].narrow == 1 && axes[0].taps == 1 && axes[0].padding == 0;
  for (const Convolution::Axis& axis : std::span(axes).subspan(is_flat ? 1 : 0)) {
    wide.push_back(axis.wide);
    narrow.push_back(axis.narrow);
    weight.push_back(axis.taps);
    stride.push_back(axis.stride);
    padding.push_back(axis.padding);
    dilation.push_back(axis.dilation);
    output_padding.push_back(axis.wide - ((axis.narrow - 1) * axis.stride +
                                          (axis.taps - 1) * axis.dilation + 1 - 2 * axis.padding));
  }
  const at::MemoryFormat format = !has_channels_last ? at::MemoryFormat::Contiguous
                                  : is_flat          ? at::MemoryFormat::ChannelsLast
                                                     : at::MemoryFormat::ChannelsLast3d;
  const auto alias = [&](int array, at::IntArrayRef sizes) {
    at::Tensor tensor =
        at::from_blob(bound.address_of(array), sizes, at::TensorOptions(at::kBFloat16));
    tensor.unsafeGetTensorImpl()->empty_tensor_restride(format);
    return tensor;
  };
  const at::Tensor first = alias(Convolution::kFirst, result == Wide ? narrow : wide);
  const at::Tensor second = alias(Convolution::kSecond, result == Weight ? narrow : weight);
  const at::DimVector none(stride.size());
  const at::Tensor sums =
      (result == Weight
           ? std::get<1>(at::convolution_backward(
                 second, first, at::empty(weight, first.options(), format), std::nullopt, stride,
                 padding, dilation, false, none, groups, {false, true, false}))
           : at::convolution(first, second, std::nullopt, stride, padding, dilation, result == Wide,
                             result == Wide ? output_padding : none, groups))
          .contiguous(format);
  finish(static_cast<std::byte*>(sums.mutable_data_ptr()));
}

}  // namespace ext::host
