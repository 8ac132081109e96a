#include "targets/cuda/kernels/products.h"

#include <algorithm>

namespace ext::cuda {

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

size_t scratch_bytes_for(const BoundKernel& bound, const Product&) {
  return Landing(bound).scratch_bytes();
}

void run(Queue& queue, const BoundKernel& bound, const Product& product) {
  Landing landing(bound);
  const auto [batch, rows, columns, depth, allows_tf32] = product;
  multiply(queue,
           {.dtype = bound.kernel->arrays[Product::kLeft].access.dtype,
            .result_dtype = landing.dtype(),
            .rows = rows,
            .columns = columns,
            .depth = depth,
            .allows_tf32 = allows_tf32 != 0},
           Batch::of(bound, Product::kLeft), Batch::of(bound, Product::kRight),
           Batch::dense(landing.place(), batch, rows, columns));
  finish(queue, landing);
}

}  // namespace ext::cuda
