// A block of queries meets the keys a block at a time. What it has summed so far is scaled down
// whenever a larger score turns up.
#include <cmath>
#include <numeric>

#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/products/score_blocks.h"
#include "targets/host/tiles/parallel.h"

namespace ext::host {
namespace {

template <class T>
class Attender : ScoreBlocks<T> {
  using Base = ScoreBlocks<T>;
  using Base::kKeys, Base::kQueries, Base::loops_, Base::shape_, Base::width_, Base::all;

 public:
  Attender(const BoundKernel& bound, const Attention& shape) : Base(bound, shape) {
    cut_workspace([&](ScratchParts& parts) {
      this->cut(parts);
      sums_ = parts.take<T>(round_up(shape.value_width, loops_.lanes) * kQueries);
    });
  }

  void attend_block(int64_t matrix, Range queries) {
    this->start(matrix, queries);
    alignas(64) std::array<T, kQueries> tops;
    alignas(64) std::array<T, kQueries> shifts{};
    alignas(64) std::array<T, kQueries> totals{};
    alignas(64) std::array<T, kQueries> factors;
    tops.fill(kHidden);
    const Scores<T> sums{sums_, static_cast<int>(shape_.value_width), width_};
    const int64_t end = this->keys_for(queries);
    for (int64_t first = 0; first < end; first += kKeys) {
      const Range keys = range_within(end, first, kKeys);
      alignas(64) std::array<T, (1 + Scores<T>::kSpareRows) * kQueries> earlier;
      std::ranges::copy(tops, earlier.begin());
      const Scores<T> scores = this->find_scores(keys, this->read_keys(keys), tops.data());
      std::ranges::transform(tops, shifts.begin(), shift_for);
      if (first > 0) {
        factors.fill(0);
        loops_.exponentiate({earlier.data(), 1, width_}, shifts.data(), factors.data());
        loops_.scale(sums, {factors.data(), 0});
        loops_.scale({totals.data(), 1, width_}, {factors.data(), 0});
      }
      loops_.exponentiate(scores, shifts.data(), totals.data());
      if (shape_.has_dropout) {
        loops_.scale(scores, this->dropout_factors(keys));
      }
      this->combine_rows(sums_, this->read_values(keys), shape_.value_width, scores, first > 0);
    }
    factors.fill(0);
    for (int query = 0; query < queries.count; ++query) {
      factors[query] = conclude(queries.begin + query, shifts[query], totals[query]);
    }
    loops_.scale(sums, {factors.data(), 0});
    this->write_turned(Attention::kOutput, sums_, shape_.value_width);
  }

  // A lone query would leave most lanes idle, so here they are keys.
  void attend_one(int64_t matrix, int64_t query) {
    constexpr int kAtOnce = kKeys * kQueries;
    const int lanes = loops_.lanes;
    this->matrix_ = matrix;
    T* const x = this->turned_queries_;
    T* const scores = this->scores_;
    Reader<T>(this->query_matrix_).copy({x, shape_.width}, {matrix, {query, 1}, all(shape_.width)});
    const Range length = all(shape_.value_width);
    std::fill_n(sums_, round_up(length.count, lanes), 0);
    T top = kHidden;
    T total = 0;
    const int64_t end = this->keys_for({query, 1});
    for (int64_t first = 0; first < end; first += kAtOnce) {
      const Range keys = range_within(end, first, kAtOnce);
      const Scores<T> block{scores, static_cast<int>(ceil_div(keys.count, lanes)), lanes};
      std::fill_n(scores, block.keys * lanes, 0);
      loops_.add_dots({scores, 0}, {x, 0}, this->key_matrix_.at({matrix, keys, {}}), 1, keys.count,
                      shape_.width);
      alignas(64) std::array<T, kQueries> by_lane;
      by_lane.fill(top);
      loops_.adjust(block, this->scale_, mask_along_keys(query, keys), -block.keys, by_lane.data());
      const T earlier =
          std::exchange(top, *std::max_element(by_lane.begin(), by_lane.begin() + lanes));
      if (first > 0) {
        const T factor = std::exp(earlier - shift_for(top));
        total *= factor;
        std::for_each_n(sums_, length.count, [&](T& sum) { sum *= factor; });
      }
      alignas(64) std::array<T, kQueries> totals{};
      by_lane.fill(shift_for(top));
      loops_.exponentiate(block, by_lane.data(), totals.data());
      total = std::accumulate(totals.begin(), totals.begin() + lanes, total);
      if (shape_.has_dropout) {
        for (int key = 0; key < keys.count; key += kBlock) {
          this->draw_factors(this->factors_ + key, kBlock, query, first + key, 1);
        }
        loops_.scale(block, {this->factors_, lanes});
      }
      loops_.add_multiples({sums_, 0}, {scores, 0}, this->value_matrix_.at({matrix, keys, {}}), 1,
                           length.count, keys.count);
    }
    const T factor = conclude(query, shift_for(top), total);
    std::transform(sums_, sums_ + length.count, this->row_of(Attention::kOutput, matrix, query),
                   [&](T sum) { return sum * factor; });
  }

 private:
  static constexpr T kHidden = -std::numeric_limits<T>::infinity();

  static T shift_for(T top) { return top == kHidden ? 0 : top; }

  // Returns what the query's sums are to be multiplied by.
  T conclude(int64_t query, T shift, T total) const {
    T* const norm = this->norm_of(query);
    norm[0] = shift;
    return norm[1] = total == 0 ? 1 : 1 / total;
  }

  // It hides the last register's spare lanes too.
  Rows<const T> mask_along_keys(int64_t query, Range keys) const {
    T* const mask = this->factors_;
    const bool repeats = this->bound_.kernel->arrays[Attention::kMask].column_stride == 0;
    mask[0] = 0;
    if (this->mask_) {
      Reader<T>(*this->mask_)
          .copy({mask, keys.count}, {this->matrix_, {query, 1}, repeats ? all(1) : keys});
    }
    std::fill_n(mask, repeats ? keys.count : 0, T(mask[0]));
    std::fill(mask + keys.count, mask + round_up(keys.count, loops_.lanes), kHidden);
    return {mask, loops_.lanes};
  }

  T* sums_ = nullptr;
};

template <class T>
void attend(const BoundKernel& bound, const Attention& shape) {
  const bool takes_each_alone = shape.queries * 4 <= product_loops<T>().lanes || shape.queries == 1;
  const int64_t height = takes_each_alone ? 1 : ScoreBlocks<T>::kQueries;
  const int64_t blocks = ceil_div(shape.queries, height);
  const int64_t cost =
      shape.keys * (shape.width + shape.value_width) * ceil_div(std::min(height, shape.queries), 4);
  share_out(shape.batch * blocks, cost, INT_MAX, [&](int64_t, NextRange next) {
    Attender<T> attender(bound, shape);
    for (int64_t item = 0, end = 0; next(item, end);) {
      for (; item < end; ++item) {
        const auto [matrix, block] = divide(item, blocks);
        takes_each_alone
            ? attender.attend_one(matrix, block)
            : attender.attend_block(matrix, range_within(shape.queries, block * height, height));
      }
    }
  });
}

}  // namespace

void run(const BoundKernel& bound, const Attention& attention) {
  with_sum_type(bound.kernel->arrays[Attention::kQueries].access.dtype,
                [&]<class T>(T) { attend<T>(bound, attention); });
}

}  // namespace ext::host
