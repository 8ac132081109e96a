// Attention in blocks of queries: products by cuBLAS, and device/attend.cuh between them.
#include <bit>

#include "targets/cuda/compile/sources.h"
#include "targets/cuda/kernels/products.h"
#include "targets/ir/scratch_parts.h"

namespace ext::cuda {
namespace {

// A block has about so many scores, unless that leaves too few rows for a quick product.
constexpr int64_t kScoresInABlock = 1 << 24;
constexpr int64_t kFewestRows = 64;

class Blocks {
 public:
  Blocks(const BoundKernel& bound, const Attention& attention)
      : bound_(bound), shape_(attention), parts_(bound.bindings.scratch) {
    const int64_t count = shape_.batch * rows_ * shape_.keys;
    for (const int i : {0, 1}) {
      wide_[i] = parts_.take(i == 0 || is_gradient_ ? count * size_of(sum_dtype_) : 0);
      narrow_[i] = is_half(dtype_) ? parts_.take(count * size_of(dtype_)) : wide_[i];
    }
  }

  size_t scratch_bytes() const { return parts_.bytes(); }

  void run(Queue& queue) const {
    if (is_gradient_) {
      clear(queue, Attention::kKeyGradient);
      clear(queue, Attention::kValueGradient);
    }
    for (int64_t first = 0; first < shape_.queries; first += rows_) {
      run_block(queue, first, std::min(rows_, shape_.queries - first));
    }
  }

 private:
  void run_block(Queue& queue, int64_t first, int64_t rows) const {
    const int64_t keys = shape_.is_causal ? std::min(shape_.keys, first + rows) : shape_.keys;
    const auto block = [&](std::byte* memory) {
      return Batch::dense(memory, shape_.batch, rows, keys);
    };
    const auto whole = [&](int array) { return Batch::of(bound_, array); };
    const auto part = [&](int array) { return Batch::of(bound_, array, first); };
    const auto gemm = [&](int64_t height, int64_t width, int64_t depth, double alpha = 1,
                          bool adds = false) {
      return Gemm{.dtype = dtype_,
                  .result_dtype = sum_dtype_,
                  .rows = height,
                  .columns = width,
                  .depth = depth,
                  .alpha = alpha,
                  .adds = adds};
    };
    multiply(queue, gemm(rows, keys, shape_.width), part(Attention::kQueries),
             whole(Attention::kKeys).transposed(), block(wide_[0]));
    if (!is_gradient_) {
      start_step(queue, first, rows, keys);
      // Half weights come in two parts, so that the output rounds only once.
      for (int i = 0; i < (is_half(dtype_) ? 2 : 1); ++i) {
        multiply(queue, gemm(rows, shape_.value_width, keys, 1, /*adds=*/i > 0), block(narrow_[i]),
                 whole(Attention::kValues), part(Attention::kOutput));
      }
      return;
    }
    const auto scale = std::bit_cast<double>(bound_.kernel->numbers[Attention::kScale]);
    multiply(queue, gemm(rows, keys, shape_.value_width), part(Attention::kOutput),
             whole(Attention::kValues).transposed(), block(wide_[1]));
    start_step(queue, first, rows, keys);
    multiply(queue, gemm(rows, shape_.width, keys, scale), block(narrow_[1]),
             whole(Attention::kKeys), part(Attention::kQueryGradient));
    multiply(queue, gemm(keys, shape_.width, rows, scale, /*adds=*/true),
             block(narrow_[1]).transposed(), part(Attention::kQueries),
             whole(Attention::kKeyGradient));
    multiply(queue, gemm(keys, shape_.value_width, rows, 1, /*adds=*/true),
             block(narrow_[0]).transposed(), part(Attention::kOutput),
             whole(Attention::kValueGradient));
  }

  void start_step(Queue& queue, int64_t first, int64_t rows, int64_t keys) const {
    Launch launch{ceil_div(shape_.batch * rows * 32, kThreads)};
    launch.add(shape_.batch * rows);
    write_divisor(launch.words, rows, /*wide_indices=*/true);
    launch.add(keys, first, shape_.queries, shape_.keys, shape_.is_causal, shape_.has_dropout);
    launch.words.append(bound_.kernel->numbers.begin(), bound_.kernel->numbers.end());
    const Array& mask = bound_.kernel->arrays[Attention::kMask];
    const auto& dims = mask.access.layout.dims();
    TORCH_CHECK(dims.size() <= kMaskRank, "On a GPU, the mask of attention can have at most ",
                kMaskRank, " dimensions besides its last two");
    launch.add(bound_.address_of(Attention::kNorms),
               is_gradient_ ? bound_.address_of(Attention::kDeltas) : nullptr, wide_[0], narrow_[0],
               wide_[1], narrow_[1], mask.exists() ? bound_.address_of(Attention::kMask) : nullptr,
               mask.row_stride, mask.column_stride, dims.size());
    for (size_t dim = 0; dim < kMaskRank; ++dim) {
      const auto [size, stride] = dim < dims.size() ? dims[dim] : Dim{1, 0};
      write_divisor(launch.words, size, /*wide_indices=*/true);
      launch.add(stride);
    }
    queue.start_step([&] { return source_of(*bound_.kernel, shape_); }, std::move(launch));
  }

  void clear(Queue& queue, int array) const {
    const size_t bytes =
        (bound_.kernel->arrays[array].access.reach().highest + 1) * size_of(sum_dtype_);
    EXT_CUDA_CALL(cuMemsetD8Async, reinterpret_cast<CUdeviceptr>(bound_.address_of(array)), 0,
                  bytes, queue.gpu.stream(queue.stream));
  }

  const BoundKernel& bound_;
  const Attention& shape_;
  const bool is_gradient_ = bound_.kernel->as<AttentionGradient>() != nullptr;
  const DType dtype_ = bound_.kernel->arrays[Attention::kQueries].access.dtype;
  const DType sum_dtype_ = compute_dtype(dtype_);
  const int64_t rows_ = std::min(
      shape_.queries, std::max(kFewestRows, kScoresInABlock / (shape_.batch * shape_.keys)));
  ScratchParts parts_;
  // The scores and their gradients: as products leave them, and as products take them.
  std::array<std::byte*, 2> wide_{};
  std::array<std::byte*, 2> narrow_{};
};

}  // namespace

size_t scratch_bytes_for(const BoundKernel& bound, const Attention& attention) {
  return Blocks(bound, attention).scratch_bytes();
}

void run(Queue& queue, const BoundKernel& bound, const Attention& attention) {
  Blocks(bound, attention).run(queue);
}

}  // namespace ext::cuda
