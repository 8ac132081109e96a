// The steps between attention's products. A team, which is a warp or a whole block of threads,
// takes one row of a block of scores: [matrices, rows, keys].
#pragma once

#include "targets/cuda/device/space.cuh"

namespace ext::cuda {

template <class T, class Sum, class Mask>
struct AttentionArguments {
  Int64 all_rows;
  Int64 team;
  Divisor rows;
  Int64 keys;
  Int64 first_matrix;
  Int64 first_query;
  Int64 all_queries;
  Int64 all_keys;
  Word is_causal;
  Word has_dropout;
  Float64 scale;
  Float64 kept_scale;
  Word kept_below;
  Word seed;
  Word offset;
  Sum* norms;
  const Sum* deltas;
  // Where T is Sum, the second of each pair overwrites the first.
  const Sum* scores;
  T* weights;
  const Sum* weight_gradients;
  T* score_gradients;  // in weigh, for a half type: what rounding took from the weights
  const Mask* mask;
  Int64 mask_row_stride;
  Int64 mask_column_stride;
  Word mask_rank;
  struct {
    Divisor size;
    Int64 stride;
  } mask_batch[kMaskRank];
};

template <class T, class Sum, class Mask>
struct ScoreRow {
  const AttentionArguments<T, Sum, Mask>& arguments;
  int member = threadIdx.x & (int(arguments.team) - 1);
  Index row = arguments.team == 32 ? thread_number() / 32 : blockIdx.x;
  Index first = row * arguments.keys;  // in the block
  Index query;
  Index number;  // among the rows of all blocks
  const Mask* mask = arguments.mask;

  EXT_INLINE explicit ScoreRow(const AttentionArguments<T, Sum, Mask>& given) : arguments(given) {
    Index batch = arguments.rows.quotient(row);
    query = arguments.first_query + row - batch * Index(arguments.rows.size);
    batch += arguments.first_matrix;
    number = batch * arguments.all_queries + query;
    mask += query * arguments.mask_row_stride;
#pragma unroll 1
    for (Word dim = 0; dim < arguments.mask_rank; ++dim) {
      const Index outside = arguments.mask_batch[dim].size.quotient(batch);
      mask += (batch - outside * Index(arguments.mask_batch[dim].size.size)) *
              arguments.mask_batch[dim].stride;
      batch = outside;
    }
  }

  template <class Visit>
  EXT_INLINE void for_each_key(Visit visit) const {
    for (Index key = member; key < arguments.keys; key += arguments.team) {
      visit(key);
    }
  }

  EXT_INLINE Sum score(Index key) const {
    if (arguments.is_causal && key > query) {
      return lowest<Sum>();
    }
    const Sum scaled = arguments.scores[first + key] * Sum(arguments.scale);
    return arguments.mask == nullptr
               ? scaled
               : scaled + converted<Sum>(mask[key * arguments.mask_column_stride]);
  }

  EXT_INLINE Sum dropout_factor(Index key) const {
    if (!arguments.has_dropout) {
      return 1;
    }
    const Word bits =
        Philox::apply(arguments.offset + number * arguments.all_keys + key, arguments.seed);
    return bits < arguments.kept_below ? Sum(arguments.kept_scale) : 0;
  }
};

template <class T, class Combine>
EXT_INLINE T across_team(T value, Int64 team, Combine combine) {
  for (int distance = 16; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  if (team > 32) {
    __shared__ T by_warp[kThreads / 32];
    if (threadIdx.x % 32 == 0) {
      by_warp[threadIdx.x / 32] = value;
    }
    __syncthreads();
    value = by_warp[0];
    for (int warp = 1; warp < kThreads / 32; ++warp) {
      value = combine(value, by_warp[warp]);
    }
  }
  return value;
}

template <class T, class Sum, class Mask>
EXT_INLINE void weigh(const AttentionArguments<T, Sum, Mask>& arguments) {
  const ScoreRow<T, Sum, Mask> row(arguments);
  if (row.row >= arguments.all_rows) {
    return;
  }
  const auto larger = [](Sum a, Sum b) { return a > b ? a : b; };
  Sum top = lowest<Sum>();
  row.for_each_key([&](Index key) { top = larger(row.score(key), top); });
  top = across_team(top, arguments.team, larger);
  top = top == lowest<Sum>() ? 0 : top;
  Sum total = 0;
  row.for_each_key([&](Index key) { total += exp(row.score(key) - top); });
  total = across_team(total, arguments.team, [](Sum a, Sum b) { return a + b; });
  total = total == 0 ? 1 : total;
  row.for_each_key([&](Index key) {
    const Sum weight = exp(row.score(key) - top) / total * row.dropout_factor(key);
    const T rounded = converted<T>(weight);
    arguments.weights[row.first + key] = rounded;
    if constexpr (!kSame<T, Sum>) {
      arguments.score_gradients[row.first + key] = converted<T>(weight - converted<Sum>(rounded));
    }
  });
  if (row.member == 0) {
    arguments.norms[2 * row.number] = top;
    arguments.norms[2 * row.number + 1] = 1 / total;
  }
}

template <class T, class Sum, class Mask>
EXT_INLINE void differentiate(const AttentionArguments<T, Sum, Mask>& arguments) {
  const ScoreRow<T, Sum, Mask> row(arguments);
  if (row.row >= arguments.all_rows) {
    return;
  }
  row.for_each_key([&](Index key) {
    const Index at = row.first + key;
    const Sum weight =
        exp(row.score(key) - arguments.norms[2 * row.number]) * arguments.norms[2 * row.number + 1];
    const Sum factor = row.dropout_factor(key);
    arguments.score_gradients[at] = converted<T>(
        weight * (arguments.weight_gradients[at] * factor - arguments.deltas[row.number]));
    arguments.weights[at] = converted<T>(weight * factor);
  });
}

}  // namespace ext::cuda
