#include "targets/cuda/kernels/products.h"

#include <algorithm>
#include <bit>

#include "targets/cuda/kernels/small_batches.h"
#include "targets/ir/scratch_parts.h"

namespace ext::cuda {
namespace {

// cuBLAS takes factors of one dtype, so a right one of 8 or 4 bits is converted first.
size_t widened_bytes(const Kernel& kernel, const Product& product) {
  const DType dtype = kernel.arrays[Product::kLeft].access.dtype;
  return kernel.arrays[Product::kRight].access.dtype == dtype
             ? 0
             : product.batch * product.depth * product.columns * size_of(dtype);
}

// The widening's buffers are the right factor, its copy and its scales.
ValueId load_int8(Program& body, const Product& product, const Array& right) {
  const Dim rows{product.depth, right.row_stride};
  const Dim columns{product.columns, right.column_stride};
  Layout layout =
      right.column_stride == 1 ? Layout::of({columns, rows}) : Layout::of({rows, columns});
  std::ranges::for_each(right.access.layout.dims(), [&](Dim dim) { layout.push(dim); });
  const ValueId number =
      body.append({Op::Load, DType::Int8, body.add_access({0, DType::Int8, 0, layout})});
  return body.append({Op::Cast, DType::Float32, 0, {number}});
}

ValueId load_nibbles(Program& body, const Product& product, DType dtype) {
  constexpr int64_t kHalf = Product::kNibbleRun / 2;
  const int64_t runs = product.columns * product.depth / Product::kNibbleRun;
  const auto step = [&](Op op, DType result, auto... operands) {
    return body.append({op, result, 0, {operands...}});
  };
  const auto constant = [&](DType type, uint64_t bits) {
    return body.append({Op::Constant, type, body.add_constant(bits)});
  };
  const auto of_group = [&](int64_t offset) {
    const Layout layout = Layout::of({{product.group_size, 0},
                                      {product.depth / product.group_size, 2 * product.columns},
                                      {product.columns, 2}});
    const ValueId number =
        body.append({Op::Load, dtype, body.add_access({2, dtype, offset, layout})});
    return is_half(dtype) ? step(Op::Cast, DType::Float32, number) : number;
  };
  const ValueId byte = body.append(
      {Op::Load, DType::UInt8,
       body.add_access({0, DType::UInt8, 0, Layout::of({{kHalf, 1}, {2, 0}, {runs, kHalf}})})});
  const ValueId shift =
      body.append({Op::Index, DType::Int64,
                   body.add_access({Access::kNoBuffer, DType::Int64, 0,
                                    Layout::of({{kHalf, 0}, {2, 4}, {runs, 0}})})});
  const ValueId shifted =
      step(Op::RightShift, DType::UInt8, byte, step(Op::Cast, DType::UInt8, shift));
  const ValueId number =
      step(Op::Cast, DType::Float32,
           step(Op::BitwiseAnd, DType::UInt8, shifted, constant(DType::UInt8, 15)));
  const ValueId centred = step(Op::Sub, DType::Float32, number,
                               constant(DType::Float32, std::bit_cast<uint32_t>(8.0F)));
  const ValueId scale = of_group(0);
  return step(Op::MulAdd, DType::Float32, centred, scale, of_group(1));
}

Batch widen(Queue& queue, const BoundKernel& bound, const Product& product, std::byte* to) {
  const DType dtype = bound.kernel->arrays[Product::kLeft].access.dtype;
  const Array& right = bound.kernel->arrays[Product::kRight];
  const bool has_nibbles = product.group_size > 0;
  Kernel kernel{product.batch * product.depth * product.columns};
  Program& body = kernel.body;
  ValueId value =
      has_nibbles ? load_nibbles(body, product, dtype) : load_int8(body, product, right);
  value = is_half(dtype) ? body.append({Op::Cast, dtype, 0, {value}}) : value;
  body.append({Op::Store,
               dtype,
               body.add_access({1, dtype, 0, Layout::contiguous(kernel.numel)}),
               {value}});
  const BoundKernel map{
      &kernel,
      {.memory = {bound.address_of(Product::kRight), to,
                  has_nibbles ? bound.address_of(Product::kScales) : nullptr},
       .wide_indices = bound.bindings.wide_indices || kernel.numel > INT32_MAX / 2}};
  queue.start_step([&] { return generate_source({{&map, 1}}); },
                   map_launch(kernel, variant_for(kernel, map.bindings), map.bindings));
  return right.column_stride == 1
             ? Batch::dense(to, product.batch, product.depth, product.columns)
             : Batch::dense(to, product.batch, product.columns, product.depth).transposed();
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

Batch Batch::part(const Sizes& shape, int64_t from, int64_t count, DType dtype) const {
  Batch box{first};
  const Sizes strides = starts.strides_in(shape);
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    box.first.memory += from % shape[dim] * strides[dim] * size_of(dtype);
    box.starts.push({std::min(count, shape[dim]), strides[dim]});
    from /= shape[dim];
    count = ceil_div(count, shape[dim]);
  }
  return box;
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

Author run(Queue& queue, const BoundKernel& bound, const Product& product) {
  Landing landing(bound);
  if (is_small_batch(*bound.kernel, product)) {
    multiply_small_batch(queue, bound, product, landing.place());
    finish(queue, landing);
    return Author::Us;
  }
  const auto [batch, rows, columns, depth, allows_tf32, group_size] = product;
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
  return Author::Library;
}

}  // namespace ext::cuda
