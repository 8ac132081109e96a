// Rows of a tensor, combined in bags: what embeddings, segments, sampling and sparse products
// share.
#pragma once

#include <ATen/core/Tensor.h>

#include "aten/support/work.h"

namespace ext::aten {

// The optional arrays of Bags, in any dtype of their kind. Without bounds, the picks are
// [entries in a bag, batch, bags].
struct BagEntries {
  at::Tensor picks;
  at::Tensor weights;
  at::Tensor begins;
  at::Tensor ends;
};

// The table's rows, and the bags of `out`, lie along `dim`. Both are in floating point.
void combine_bags(
    Bags::Result result, const at::Tensor& out, const at::Tensor& table, int64_t dim,
    const BagEntries& entries,
    c10::function_ref<Value(Work&, Value)> finish = [](Work&, Value outcome) { return outcome; });

// For each pair of picks, the dot product of those rows of two matrices. A pick of no row gives 0.
void row_products(const at::Tensor& out, const at::Tensor& a, const at::Tensor& picks_of_a,
                  const at::Tensor& b, const at::Tensor& picks_of_b);

// Sorts entries into the bags that a vector names for them, and leaves out those that name none.
// The picks are the entries' own numbers.
BagEntries sorted_into_bags(const at::Tensor& owners, int64_t bags);

// How many elements of a vector name each bag. One that names none is not counted.
at::Tensor bag_sizes(const at::Tensor& owners, int64_t bags);

// For each of `count` entries, how many of a vector's bounds lie at it or before it.
at::Tensor bounds_passed(const at::Tensor& bounds, int64_t count);

}  // namespace ext::aten
