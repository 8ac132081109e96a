// Attention in blocks of queries: products by cuBLAS, and device/attend.cuh between them.
#include <bit>

#include "targets/cuda/compile/sources.h"
#include "targets/cuda/kernels/products.h"
#include "targets/ir/scratch_parts.h"

namespace ext::cuda {
namespace {

// Causal blocks skip the keys after their last query, so they should be neither long nor thin.
constexpr int64_t kMostRows = 512;
constexpr int64_t kFewestRows = 64;
// Longer rows have a whole block of threads instead of a warp.
constexpr int64_t kKeysOfAWarp = 512;

class Blocks {
 public:
  Blocks(const BoundKernel& bound, const Attention& attention)
      : bound_(bound), shape_(attention), parts_(bound.bindings.scratch) {
    const int64_t count = matrices_ * rows_ * shape_.keys;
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
    for (int64_t from = 0, count = 0; from < shape_.batch; from += count) {
      count = box_at(from);
      for (int64_t first = 0; first < shape_.queries; first += rows_) {
        run_block(queue, {from, count, first, std::min(rows_, shape_.queries - first)});
      }
    }
  }

 private:
  struct Block {
    int64_t first_matrix;
    int64_t matrices;
    int64_t first_row;
    int64_t rows;
  };

  // The scratch of a block is within the inputs' size, unless those are small.
  int64_t rows_that_fit() const {
    constexpr int64_t kSmallBytes = 8 << 20;
    const int64_t elements = shape_.batch * (shape_.queries * shape_.width +
                                             shape_.keys * (shape_.width + shape_.value_width));
    const int64_t score_bytes =
        size_of(sum_dtype_) * (is_gradient_ ? 2 : 1) + (is_half(dtype_) ? 2 * size_of(dtype_) : 0);
    // The norms count too, and what an output has more before it is rounded to a half type.
    const int64_t for_a_query =
        2 * size_of(sum_dtype_) + shape_.value_width * (size_of(sum_dtype_) - size_of(dtype_));
    const int64_t besides = 4 * ScratchParts::kAlignment +
                            (is_gradient_ ? 0 : shape_.batch * shape_.queries * for_a_query);
    return std::max(kSmallBytes, elements * size_of(dtype_) - besides) /
           (score_bytes * shape_.keys);
  }

  Sizes batch_shape() const {
    CommonShape common;
    for (int array = 0; array < std::ssize(bound_.kernel->arrays); ++array) {
      const Array& matrices = bound_.kernel->arrays[array];
      if (array != Attention::kMask && array != Attention::kNorms && array != Attention::kDeltas) {
        TORCH_INTERNAL_ASSERT(common.include(matrices.access.layout));
      }
    }
    return common.sizes();
  }

  // How many matrices from there on fit a block, and are a box within the batch's dimensions.
  int64_t box_at(int64_t from) const {
    int64_t inner = 1;
    for (const int64_t size : batch_shape_) {
      if (inner * size > matrices_) {
        return inner * std::min(matrices_ / inner, size - from / inner % size);
      }
      inner *= size;
    }
    return inner;
  }

  void run_block(Queue& queue, const Block& at) const {
    const int64_t rows = at.rows;
    const int64_t keys =
        shape_.is_causal ? std::min(shape_.keys, at.first_row + rows) : shape_.keys;
    const auto block = [&](std::byte* memory) {
      return Batch::dense(memory, at.matrices, rows, keys);
    };
    const auto whole = [&](int array, int64_t first_row = 0) {
      return Batch::of(bound_, array, first_row)
          .part(batch_shape_, at.first_matrix, at.matrices,
                bound_.kernel->arrays[array].access.dtype);
    };
    const auto part = [&](int array) { return whole(array, at.first_row); };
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
      start_step(queue, at, keys);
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
    start_step(queue, at, keys);
    multiply(queue, gemm(rows, shape_.width, keys, scale), block(narrow_[1]),
             whole(Attention::kKeys), part(Attention::kQueryGradient));
    multiply(queue, gemm(keys, shape_.width, rows, scale, /*adds=*/true),
             block(narrow_[1]).transposed(), part(Attention::kQueries),
             whole(Attention::kKeyGradient));
    multiply(queue, gemm(keys, shape_.value_width, rows, 1, /*adds=*/true),
             block(narrow_[0]).transposed(), part(Attention::kOutput),
             whole(Attention::kValueGradient));
  }

  void start_step(Queue& queue, const Block& at, int64_t keys) const {
    const int64_t team = keys > kKeysOfAWarp ? kThreads : 32;
    Launch launch{ceil_div(at.matrices * at.rows * team, kThreads)};
    launch.add(at.matrices * at.rows, team);
    write_divisor(launch.words, at.rows, /*wide_indices=*/true);
    launch.add(keys, at.first_matrix, at.first_row, shape_.queries, shape_.keys, shape_.is_causal,
               shape_.has_dropout);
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
    queue.clear(bound_.address_of(array), bytes);
  }

  const BoundKernel& bound_;
  const Attention& shape_;
  const bool is_gradient_ = bound_.kernel->as<AttentionGradient>() != nullptr;
  const DType dtype_ = bound_.kernel->arrays[Attention::kQueries].access.dtype;
  const DType sum_dtype_ = compute_dtype(dtype_);
  const int64_t rows_ =
      std::min(shape_.queries,
               std::clamp(rows_that_fit() / kFewestRows * kFewestRows, kFewestRows, kMostRows));
  const int64_t matrices_ = std::clamp<int64_t>(rows_that_fit() / rows_, 1, shape_.batch);
  const Sizes batch_shape_ = batch_shape();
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
