#include "targets/cuda/kernels/products.h"

#include <algorithm>

#include "targets/ir/scratch_parts.h"

namespace ext::cuda {
namespace {

// cuBLAS takes factors of one dtype, so a right one of Int8 is converted first.
size_t widened_bytes(const Kernel& kernel, const Product& product) {
  const DType dtype = kernel.arrays[Product::kLeft].access.dtype;
  return kernel.arrays[Product::kRight].access.dtype == dtype
             ? 0
             : product.batch * product.depth * product.columns * size_of(dtype);
}

Batch widen(Queue& queue, const BoundKernel& bound, const Product& product, std::byte* to) {
  const DType dtype = bound.kernel->arrays[Product::kLeft].access.dtype;
  const auto& [access, row_stride, column_stride, is_written] =
      bound.kernel->arrays[Product::kRight];
  const Dim rows{product.depth, row_stride};
  const Dim columns{product.columns, column_stride};
  Layout layout = column_stride == 1 ? Layout::of({columns, rows}) : Layout::of({rows, columns});
  std::ranges::for_each(access.layout.dims(), [&](Dim dim) { layout.push(dim); });

  Kernel kernel{layout.numel()};
  Program& body = kernel.body;
  ValueId value =
      body.append({Op::Load, access.dtype, body.add_access({0, access.dtype, 0, layout})});
  value = body.append({Op::Cast, DType::Float32, 0, {value}});
  value = is_half(dtype) ? body.append({Op::Cast, dtype, 0, {value}}) : value;
  body.append({Op::Store,
               dtype,
               body.add_access({1, dtype, 0, Layout::contiguous(kernel.numel)}),
               {value}});
  const BoundKernel map{&kernel,
                        {.memory = {bound.address_of(Product::kRight), to},
                         .wide_indices = bound.bindings.wide_indices}};
  queue.start_step([&] { return generate_source({{&map, 1}}); },
                   map_launch(kernel, variant_for(kernel, map.bindings), map.bindings));
  return column_stride == 1 ? Batch::dense(to, product.batch, rows.size, columns.size)
                            : Batch::dense(to, product.batch, columns.size, rows.size).transposed();
}

}  // namespace

Batch Batch::of(const BoundKernel& bound, int array, int64_t first_row) {
  const auto& [access, row_stride, column_stride, is_written] = bound.kernel->arrays[array];
  return {{bound.address_of(array) + first_row * row_stride * size_of(access.dtype), row_stride,
           column_stride},
          access.layout};
}

Batch Batch::dense(std::byte* memory, int64_t count, int64_t rows, int64_t columns) {
  return {{memory, columns, 1}, Layout::of({{count, rows * columns}})};
}

void multiply(Queue& queue, Gemm gemm, const Batch& a, const Batch& b, const Batch& c) {
  CommonShape common;
  for (const Batch* batch : {&a, &b, &c}) {
    TORCH_INTERNAL_ASSERT(common.include(batch->starts));
  }
  const Sizes shape = common.sizes();
  const size_t longest = std::ranges::max_element(shape) - shape.begin();
  gemm.batch = shape.empty() ? 1 : shape[longest];
  const auto matrices_of = [&](const Batch& batch, DType dtype, int64_t call) {
    Matrices matrices = batch.first;
    const Sizes strides = batch.starts.strides_in(shape);
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      if (dim == longest) {
        matrices.batch_stride = strides[dim];
      } else {
        matrices.memory += call % shape[dim] * strides[dim] * size_of(dtype);
        call /= shape[dim];
      }
    }
    return matrices;
  };
  for (int64_t call = 0; call < c.starts.numel() / gemm.batch; ++call) {
    gemm.a = matrices_of(a, gemm.dtype, call);
    gemm.b = matrices_of(b, gemm.dtype, call);
    gemm.c = matrices_of(c, gemm.result_dtype, call);
    queue.gpu.multiply(queue.stream, gemm);
  }
}

void finish(Queue& queue, Landing& landing) {
  if (landing.needs_map()) {
    run(queue, landing.map(landing.place()), Map());
  }
}

size_t scratch_bytes_for(const BoundKernel& bound, const Product& product) {
  ScratchParts parts;
  parts.take(Landing(bound).scratch_bytes());
  parts.take(widened_bytes(*bound.kernel, product));
  return parts.bytes();
}

void run(Queue& queue, const BoundKernel& bound, const Product& product) {
  Landing landing(bound);
  const auto [batch, rows, columns, depth, allows_tf32] = product;
  ScratchParts parts(bound.bindings.scratch);
  parts.take(landing.scratch_bytes());
  const size_t bytes = widened_bytes(*bound.kernel, product);
  multiply(queue,
           {.dtype = bound.kernel->arrays[Product::kLeft].access.dtype,
            .result_dtype = landing.dtype(),
            .rows = rows,
            .columns = columns,
            .depth = depth,
            .allows_tf32 = allows_tf32 != 0},
           Batch::of(bound, Product::kLeft),
           bytes > 0 ? widen(queue, bound, product, parts.take(bytes))
                     : Batch::of(bound, Product::kRight),
           Batch::dense(landing.place(), batch, rows, columns));
  finish(queue, landing);
}

}  // namespace ext::cuda
