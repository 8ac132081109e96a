// What attention and its gradient share: a block of scores, with a row for each key and a lane for
// each query. In that form the keys and values are read in place.
#pragma once

#include <bit>

#include "targets/host/products/matrix.h"
#include "targets/host/products/workspace.h"

namespace ext::host {

// One thread's.
template <class T>
class ScoreBlocks {
 public:
  static constexpr int kKeys = 64;
  static constexpr int kQueries = 256 / sizeof(T);
  static constexpr int kSize = (kKeys + Scores<T>::kSpareRows) * kQueries;

 protected:
  ScoreBlocks(const BoundKernel& bound, const Attention& shape) : bound_(bound), shape_(shape) {
    if (bound.kernel->arrays[Attention::kMask].exists()) {
      mask_.emplace(bound, Attention::kMask);
    }
  }

  void cut(ScratchParts& parts) {
    turned_queries_ = parts.take<T>(shape_.width * kQueries);
    key_room_ = take_rows(parts, kKeys, shape_.width);
    value_room_ = take_rows(parts, kKeys, shape_.value_width);
    scores_ = parts.take<T>(kSize);
    factors_ = parts.take<T>(kSize);
  }
  Rows<T> take_rows(ScratchParts& parts, int64_t rows, int64_t width) const {
    return {parts.take<T>(rows * round_up(width, loops_.lanes)), round_up(width, loops_.lanes)};
  }

  // Of the kernel's arrays of T.
  T* row_of(int index, int64_t matrix, int64_t row) const {
    const Array& array = bound_.kernel->arrays[index];
    return reinterpret_cast<T*>(bound_.address_of(index)) + offset_of(array.access.layout, matrix) +
           row * array.row_stride;
  }
  T* norm_of(int64_t query) const {
    return reinterpret_cast<T*>(bound_.address_of(Attention::kNorms)) +
           2 * (matrix_ * shape_.queries + query);
  }
  static Range all(int64_t count) { return {0, static_cast<int>(count)}; }
  // A causal block ends with its last query.
  int64_t keys_for(Range queries) const {
    return shape_.is_causal ? std::min(shape_.keys, queries.begin + queries.count) : shape_.keys;
  }

  void start(int64_t matrix, Range queries) {
    matrix_ = matrix;
    queries_ = queries;
    width_ = round_up(queries.count, loops_.lanes);
    Reader<T>(query_matrix_)
        .transpose({turned_queries_, width_}, {matrix, queries, all(shape_.width)});
  }

  Rows<const T> read_keys(Range keys) const {
    return Reader<T>(key_matrix_).read(key_room_, {matrix_, keys, all(shape_.width)});
  }
  Rows<const T> read_values(Range keys) const {
    return Reader<T>(value_matrix_).read(value_room_, {matrix_, keys, all(shape_.value_width)});
  }

  // to[key][query] = rows[key] . turned[.][query]
  void multiply_rows(T* to, Rows<const T> rows, int count, const T* turned, int64_t depth) const {
    loops_.multiply({count,
                     width_,
                     static_cast<int>(depth),
                     rows.data,
                     rows.stride,
                     1,
                     {turned, width_},
                     {to, width_}});
  }
  // to[.][query] (+)= the sum of rows[key][.] * block[key][query]
  void combine_rows(T* to, Rows<const T> rows, int64_t length, Scores<T> block, bool adds) const {
    loops_.multiply({static_cast<int>(length),
                     width_,
                     block.keys,
                     rows.data,
                     1,
                     rows.stride,
                     {block.data, width_},
                     {to, width_},
                     adds});
  }

  Scores<T> find_scores(Range keys, Rows<const T> key_rows, T* tops) {
    const Scores<T> scores{scores_, keys.count, width_};
    multiply_rows(scores_, key_rows, keys.count, turned_queries_, shape_.width);
    Rows<const T> mask{nullptr, 0};
    if (mask_) {
      const bool repeats = bound_.kernel->arrays[Attention::kMask].column_stride == 0;
      Reader<T>(*mask_).transpose({factors_, width_}, {matrix_, queries_, repeats ? all(1) : keys});
      mask = {factors_, repeats ? 0 : width_};
    }
    loops_.adjust(
        scores, scale_, mask,
        shape_.is_causal ? std::max<int64_t>(keys.begin - queries_.begin, -kKeys) : -kKeys, tops);
    return scores;
  }

  // For weights that lie `step` apart in row-major order. At most a block of them.
  void draw_factors(T* to, int count, int64_t query, int64_t key, int64_t step) const {
    const auto& numbers = bound_.kernel->numbers;
    alignas(64) int64_t counters[kBlock];
    alignas(64) uint64_t seeds[kBlock];
    alignas(64) uint64_t bits[kBlock];
    tile_kernels().count(
        counters,
        numbers[Attention::kOffset] + (matrix_ * shape_.queries + query) * shape_.keys + key, step,
        1);
    std::fill_n(seeds, kBlock, numbers[Attention::kSeed]);
    const Operand operands[] = {{reinterpret_cast<std::byte*>(counters), false},
                                {reinterpret_cast<std::byte*>(seeds), true}};
    philox_(reinterpret_cast<std::byte*>(bits), operands, {{0, 1, 0}, {}}, 1, nullptr);
    const T choices[] = {0, static_cast<T>(std::bit_cast<double>(numbers[Attention::kKeptScale]))};
    const uint64_t kept_below = numbers[Attention::kKeptBelow];
    for (int i = 0; i < count; ++i) {
      to[i] = choices[bits[i] < kept_below ? 1 : 0];
    }
  }
  Rows<const T> dropout_factors(Range keys) const {
    for (int key = 0; key < keys.count; ++key) {
      draw_factors(factors_ + key * width_, width_, queries_.begin, keys.begin + key, shape_.keys);
    }
    return {factors_, width_};
  }

  // Writes [length][query] as the queries' rows of an array.
  void write_turned(int array, const T* turned, int64_t length) const {
    const Rows<T> room = key_room_.stride >= length ? key_room_ : value_room_;
    loops_.transpose(room, {turned, width_}, length, queries_.count);
    for (int query = 0; query < queries_.count; ++query) {
      std::copy_n(room.data + query * room.stride, length,
                  row_of(array, matrix_, queries_.begin + query));
    }
  }

  const ProductLoops<T>& loops_ = product_loops<T>();
  const BoundKernel& bound_;
  const Attention& shape_;
  const T scale_ = std::bit_cast<double>(bound_.kernel->numbers[Attention::kScale]);
  const TileLoop philox_ = tile_kernels().math(Op::Philox, DType::UInt64);
  const StoredMatrix<T> query_matrix_{bound_, Attention::kQueries};
  const StoredMatrix<T> key_matrix_{bound_, Attention::kKeys};
  const StoredMatrix<T> value_matrix_{bound_, Attention::kValues};
  std::optional<StoredMatrix<T>> mask_;

  // The present block of queries.
  int64_t matrix_ = 0;
  Range queries_{0, 0};
  int width_ = 0;

  T* turned_queries_ = nullptr;
  Rows<T> key_room_{};
  Rows<T> value_room_{};
  T* scores_ = nullptr;
  T* factors_ = nullptr;  // the mask, and later dropout's
};

}  // namespace ext::host
