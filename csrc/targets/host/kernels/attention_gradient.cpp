// Finds each block of weights again from the saved norms. A thread takes a whole matrix, so the
// keys' and values' gradients add up in a fixed order.
#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/products/score_blocks.h"
#include "targets/host/tiles/parallel.h"

namespace ext::host {
namespace {

int64_t workers_for(const Attention& shape) {
  return std::min<int64_t>(shape.batch, thread_count());
}

// The elements of one worker's scratch.
template <class T>
int64_t totals_size(const Attention& shape) {
  const int lanes = product_loops<T>().lanes;
  return shape.keys * (round_up(shape.width, lanes) + round_up(shape.value_width, lanes));
}

template <class T>
class Differentiator : ScoreBlocks<T> {
  using Base = ScoreBlocks<T>;
  using Base::kKeys, Base::kQueries, Base::loops_, Base::shape_, Base::width_, Base::all;

 public:
  Differentiator(const BoundKernel& bound, const Attention& shape, int64_t worker)
      : Base(bound, shape) {
    cut_workspace([&](ScratchParts& parts) {
      this->cut(parts);
      queries_by_row_ = this->take_rows(parts, kQueries, shape.width);
      incoming_by_row_ = this->take_rows(parts, kQueries, shape.value_width);
      turned_incoming_ = parts.take<T>(shape.value_width * kQueries);
      of_queries_ = parts.take<T>(shape.width * kQueries);
      of_scores_ = parts.take<T>(Base::kSize);
    });
    of_keys_ = {reinterpret_cast<T*>(bound.bindings.scratch) + worker * totals_size<T>(shape),
                queries_by_row_.stride};
    of_values_ = {of_keys_.data + shape.keys * of_keys_.stride, incoming_by_row_.stride};
  }

  void differentiate(int64_t matrix) {
    std::fill_n(of_keys_.data, totals_size<T>(shape_), 0);
    for (int64_t first = 0; first < shape_.queries; first += kQueries) {
      differentiate_block(matrix, range_within(shape_.queries, first, kQueries));
    }
    for (int64_t key = 0; key < shape_.keys; ++key) {
      std::copy_n(of_keys_.data + key * of_keys_.stride, shape_.width,
                  this->row_of(Attention::kKeyGradient, matrix, key));
      std::copy_n(of_values_.data + key * of_values_.stride, shape_.value_width,
                  this->row_of(Attention::kValueGradient, matrix, key));
    }
  }

 private:
  void differentiate_block(int64_t matrix, Range queries) {
    this->start(matrix, queries);
    const Block incoming{matrix, queries, all(shape_.value_width)};
    Reader<T>(this->query_matrix_).copy(queries_by_row_, {matrix, queries, all(shape_.width)});
    Reader<T>(incoming_matrix_).copy(incoming_by_row_, incoming);
    Reader<T>(incoming_matrix_).transpose({turned_incoming_, width_}, incoming);
    alignas(64) std::array<T, kQueries> shifts{};
    alignas(64) std::array<T, kQueries> factors{};
    alignas(64) std::array<T, kQueries> deltas{};
    alignas(64) std::array<T, kQueries> unused{};
    alignas(64) std::array<T, kQueries> scales;
    const auto* all_deltas =
        reinterpret_cast<const T*>(this->bound_.address_of(Attention::kDeltas));
    for (int query = 0; query < queries.count; ++query) {
      shifts[query] = this->norm_of(queries.begin + query)[0];
      factors[query] = this->norm_of(queries.begin + query)[1];
      deltas[query] = all_deltas[matrix * shape_.queries + queries.begin + query];
    }
    scales.fill(this->scale_);
    const int64_t end = this->keys_for(queries);
    for (int64_t first = 0; first < end; first += kKeys) {
      const Range keys = range_within(end, first, kKeys);
      const Rows<const T> key_rows = this->read_keys(keys);
      const Scores<T> weights = this->find_scores(keys, key_rows, unused.data());
      loops_.exponentiate(weights, shifts.data(), unused.data());
      loops_.scale(weights, {factors.data(), 0});
      const Scores<T> gradients{of_scores_, keys.count, width_};
      this->multiply_rows(of_scores_, this->read_values(keys), keys.count, turned_incoming_,
                          shape_.value_width);
      const Rows<const T> kept = shape_.has_dropout ? this->dropout_factors(keys) : Rows<const T>{};
      if (shape_.has_dropout) {
        loops_.scale(gradients, kept);
      }
      loops_.differentiate(gradients, weights.data, deltas.data());
      loops_.scale(gradients, {scales.data(), 0});
      if (shape_.has_dropout) {
        loops_.scale(weights, kept);
      }
      add_for_keys(of_values_, keys, weights, incoming_by_row_);
      add_for_keys(of_keys_, keys, gradients, queries_by_row_);
      this->combine_rows(of_queries_, key_rows, shape_.width, gradients, first > 0);
    }
    this->write_turned(Attention::kQueryGradient, of_queries_, shape_.width);
  }

  // totals[key] += the sum of block[key][query] * by_query[query]
  void add_for_keys(Rows<T> totals, Range keys, Scores<T> block, Rows<T> by_query) const {
    loops_.multiply({keys.count,
                     static_cast<int>(totals.stride),
                     this->queries_.count,
                     block.data,
                     width_,
                     1,
                     {by_query.data, by_query.stride},
                     {totals.data + keys.begin * totals.stride, totals.stride},
                     /*adds=*/true});
  }

  const StoredMatrix<T> incoming_matrix_{this->bound_, Attention::kOutput};
  Rows<T> queries_by_row_{};
  Rows<T> incoming_by_row_{};
  T* turned_incoming_ = nullptr;
  // The gradients.
  T* of_queries_ = nullptr;
  T* of_scores_ = nullptr;
  Rows<T> of_keys_{};
  Rows<T> of_values_{};
};

DType dtype_of(const BoundKernel& bound) {
  return bound.kernel->arrays[Attention::kQueries].access.dtype;
}

}  // namespace

size_t scratch_bytes_for(const BoundKernel& bound, const AttentionGradient& attention) {
  return with_sum_type(dtype_of(bound), [&]<class T>(T) {
    return workers_for(attention) * totals_size<T>(attention) * sizeof(T);
  });
}

void run(const BoundKernel& bound, const AttentionGradient& attention) {
  const int64_t cost =
      attention.queries * attention.keys * (attention.width + attention.value_width);
  with_sum_type(dtype_of(bound), [&]<class T>(T) {
    share_out(attention.batch, cost, workers_for(attention), [&](int64_t worker, NextRange next) {
      Differentiator<T> differentiator(bound, attention, worker);
      for (int64_t matrix = 0, end = 0; next(matrix, end);) {
        for (; matrix < end; ++matrix) {
          differentiator.differentiate(matrix);
        }
      }
    });
  });
}

}  // namespace ext::host
