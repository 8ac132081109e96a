// Distances between all pairs of rows: cdist and pdist.
#include <ATen/ExpandUtils.h>
#include <ATen/ops/_euclidean_dist.h>
#include <c10/util/strides.h>

#include "aten/reductions/reducing.h"
#include "aten/support/boxed.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

Value raised(Value x, double power) {
  return power == 1   ? x
         : power == 2 ? x * x
         : power == 3 ? x * x * x
                      : apply(Op::Pow, {x, constant(x, power)});
}

// An element of a kernel adds up this many terms itself, which spares the reduction most steps.
constexpr int64_t kTermsAtOnce = 8;

// Turns a dimension into two, of which the first counts the terms of one element. Zeros fill it.
at::Tensor in_groups(const at::Tensor& x, int64_t dim) {
  dim = at::maybe_wrap_dim(dim, x.dim());
  const int64_t groups = ceil_div(x.size(dim), kTermsAtOnce);
  const int64_t terms = ceil_div(x.size(dim), groups);
  at::DimVector sizes(x.sizes());
  sizes[dim] = groups * terms;
  const at::Tensor whole = x.new_empty(sizes);
  whole.slice(dim, 0, x.size(dim)).copy_(x);
  whole.slice(dim, x.size(dim)).zero_();
  return whole.unflatten(dim, {terms, groups}).movedim(dim, 0);
}

// `a` and `b` are in groups and broadcast. `out` has size 1 along the coordinates' dimension.
// With `skips_nan`, the largest gap is among those that are numbers, as in CPU's cdist.
void measure_distances(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b, int64_t dim,
                       double p, bool skips_nan = false) {
  const at::DimVector sizes = at::infer_size_dimvector(a[0].sizes(), b[0].sizes());
  Work work(out, sizes, c10::contiguous_strides(sizes));
  const bool is_largest = p == engine::kInfinity;
  Value terms;
  for (int64_t i = 0; i < a.size(0); ++i) {
    const Value first = widen(work.read(a[i]));
    const Value gap = first - widen(work.read(b[i]));
    if (p == 2) {
      terms = i == 0 ? gap * gap : mul_add(gap, gap, terms);
      continue;
    }
    const Value term = p == 0       ? minimum(apply(Op::Ceil, {abs(gap)}), constant(gap, 1))
                       : is_largest ? (skips_nan ? where(is_nan(gap), 0, abs(gap)) : abs(gap))
                                    : raised(abs(gap), p);
    terms = i == 0 ? term : is_largest ? maximum(terms, term) : terms + term;
  }
  const Value total =
      work.reduce(is_largest ? Reducer::Max : Reducer::Sum, terms, DimMask().set(dim));
  work.submit(out, p == 0 || is_largest ? total : p == 2 ? sqrt(total) : raised(total, 1 / p));
}

// Adding across vectors is quicker than within them, so the longer of the two goes innermost.
bool has_points_innermost(const at::Tensor& points) { return points.size(-2) >= points.size(-1); }

bool is_smooth_norm(double p) { return p != 1 && p != engine::kInfinity; }

// What all coordinates of a pair have in common in the gradient.
at::Tensor factors_of_pairs(const at::Tensor& gradient, const at::Tensor& distances, double p) {
  return is_smooth_norm(p) ? gradient.div(distances.pow(p - 1)).where(distances.ne(0), 0)
                           : gradient;
}

// The gradient of the rows of `a`. The factors and the distances are [..., a's rows, b's rows].
void differentiate_distances(const at::Tensor& out, const at::Tensor& factors, const at::Tensor& a,
                             const at::Tensor& b, double p, const at::Tensor& distances,
                             bool is_pdist) {
  if (p == 0 || distances.numel() == 0 || out.numel() == 0) {
    out.zero_();
    return;
  }
  const bool is_smooth = is_smooth_norm(p);
  const bool is_turned = has_points_innermost(b);
  // Of a pair's coordinates, and of b's rows.
  const int64_t across = is_turned ? -2 : -1;
  const int64_t others = is_turned ? -1 : -2;
  const at::Tensor own = a.unsqueeze(others);
  const at::Tensor other = in_groups(is_turned ? b.mT() : b, others).unsqueeze(-3);
  const at::Tensor weights = in_groups(factors, -1).unsqueeze(across);
  const bool is_largest = p == engine::kInfinity;
  const at::Tensor largest = is_largest ? in_groups(distances, -1).unsqueeze(across) : weights;
  const at::DimVector sizes = at::infer_size_dimvector(own.sizes(), other[0].sizes());
  Work work(out, sizes, c10::contiguous_strides(sizes));
  const Value first = widen(work.read(own));
  Value terms;
  for (int64_t i = 0; i < other.size(0); ++i) {
    const Value gap = first - widen(work.read(other[i]));
    const Value factor = widen(work.read(weights[i]));
    Value slope = gap;
    if (p != 2) {
      const Value size = is_smooth ? raised(abs(gap), p - 1) : constant(gap, 1);
      slope = where(abs(gap) > 0, copysign(size, gap), gap);
    }
    if (is_largest) {
      const Value excess = abs(gap) - widen(work.read(largest[i]));
      slope = where(abs(excess) > 0, 0, slope + excess);
    }
    // pdist pairs no row with itself, where an infinity would make a NaN.
    if (!is_smooth && is_pdist) {
      slope = where(factor == 0, 0, slope);
    }
    terms = i == 0 ? slope * factor : mul_add(slope, factor, terms);
  }
  work.submit(out.unsqueeze(others), add_up(work, terms, DimMask().set(sizes.size() + others)));
}

at::DimVector batch_of(const at::Tensor& a, const at::Tensor& b, at::IntArrayRef matrix) {
  at::DimVector sizes =
      at::infer_size_dimvector(a.sizes().slice(0, a.dim() - 2), b.sizes().slice(0, b.dim() - 2));
  sizes.append(matrix.begin(), matrix.end());
  return sizes;
}

void cdist(Outputs& outputs, const at::Tensor& a, const at::Tensor& b, double p,
           std::optional<int64_t> mode) {
  for (const auto& [name, x] : {std::pair("X1", a), std::pair("X2", b)}) {
    TORCH_CHECK(x.dim() >= 2, "cdist only supports at least 2D tensors, ", name, " got: ", x.dim(),
                "D");
    TORCH_CHECK(x.is_floating_point(), "cdist only supports floating-point dtypes, ", name,
                " got: ", x.scalar_type());
  }
  TORCH_CHECK(a.size(-1) == b.size(-1),
              "X1 and X2 must have the same number of columns. X1: ", a.size(-1),
              " X2: ", b.size(-1));
  TORCH_CHECK(p >= 0, "cdist only supports non-negative p values");
  const int64_t way = mode.value_or(0);
  TORCH_CHECK(way >= 0 && way <= 2, "possible modes: 0, 1, 2, but was: ", way);
  const at::Tensor& out =
      outputs.prepare(0, batch_of(a, b, {a.size(-2), b.size(-2)}), {}, a.options());
  if (out.numel() == 0 || a.size(-1) == 0) {
    out.zero_();
    return;
  }
  TORCH_CHECK(a.dtype() == b.dtype(), "expected scalar type ", a.scalar_type(), " but found ",
              b.scalar_type());
  constexpr int64_t kMostRowsWithoutAProduct = 25;  // as on CPU
  if (p == 2 &&
      (way == 1 || (way == 0 && std::max(a.size(-2), b.size(-2)) > kMostRowsWithoutAProduct))) {
    out.copy_(at::_euclidean_dist(a, b));
  } else if (has_points_innermost(b)) {
    measure_distances(out.unsqueeze(-2), in_groups(a, -1).unsqueeze(-1),
                      in_groups(b.mT(), -2).unsqueeze(-3), out.dim() - 1, p, /*skips_nan=*/true);
  } else {
    measure_distances(out.unsqueeze(-1), in_groups(a, -1).unsqueeze(-2),
                      in_groups(b, -1).unsqueeze(-3), out.dim(), p, /*skips_nan=*/true);
  }
}

void cdist_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& a,
                    const at::Tensor& b, double p, const at::Tensor& distances) {
  const at::DimVector sizes = batch_of(a, b, {a.size(-2), b.size(-2)});
  const bool is_empty = distances.numel() == 0 || a.numel() == 0;
  const at::Tensor& out = outputs.prepare(
      0, is_empty ? at::DimVector(a.sizes()) : batch_of(a, b, a.sizes().slice(a.dim() - 2)), {},
      a.options());
  const at::Tensor each = distances.reshape(sizes);
  differentiate_distances(out, factors_of_pairs(gradient.reshape(sizes), each, p), a, b, p, each,
                          /*is_pdist=*/false);
}

// Where pdist has a pair of two different rows.
Value place_of_pair(Value i, Value j, int64_t rows) {
  const Value low = minimum(i, j);
  const Value skipped = (low * (2 * rows - 3 - low)) >> 1;
  return cast(skipped + maximum(i, j) - 1, DType::Int64);
}

// Narrow integers multiply quicker.
Value row_number(Work& work, int64_t dim, int64_t rows) {
  constexpr int64_t kMostNarrowRows = 1 << 15;
  return cast(work.coordinate(dim), rows <= kMostNarrowRows ? DType::Int32 : DType::Int64);
}

// Each row meets those that follow it in a circle, up to half way round. So no pair is measured
// twice, and both operands are plain views.
void pdist(Outputs& outputs, const at::Tensor& self, double p) {
  TORCH_CHECK(self.dim() == 2 && self.is_contiguous(), "_pdist_forward requires contiguous input");
  check_dtype("pdist", Dtypes::Floating, self.scalar_type());
  const int64_t rows = self.size(0);
  const int64_t width = self.size(1);
  const at::Tensor& out = outputs.prepare(0, {rows * (rows - 1) / 2}, {}, self.options());
  if (out.numel() == 0 || width == 0) {
    out.zero_();
    return;
  }
  const int64_t half = rows / 2;
  const at::Tensor circle = create_result({rows, half}, {}, self.scalar_type(), self.device());
  const at::Tensor own = in_groups(self, 1);
  const auto following = [&](const at::Tensor& twice, int64_t dim) {
    return twice.slice(dim, 1, rows + half).unfold(dim, half, 1);
  };
  if (half >= width) {
    const at::Tensor twice = in_groups(self.t().repeat({1, 2}), 0);
    measure_distances(circle.unsqueeze(1), own.unsqueeze(3), following(twice, 2).transpose(1, 2), 1,
                      p);
  } else {
    const at::Tensor twice = in_groups(self.repeat({2, 1}), 1);
    measure_distances(circle.unsqueeze(2), own.unsqueeze(2), following(twice, 1).mT(), 2, p);
  }
  Work work(circle);
  const Value i = row_number(work, 0, rows);
  const Value turn = row_number(work, 1, rows);
  const Value ahead = i + turn + 1;
  const Value place = place_of_pair(i, where(ahead < rows, ahead, ahead - rows), rows);
  // With an even count, the last turn has each pair twice.
  work.scatter(
      {view_as(out, {}, {}), where(turn * rows + i < out.numel(), place, -1), out.numel() - 1, {}},
      work.read(circle), {});
  work.submit();
}

void pdist_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& self, double p,
                    const at::Tensor& distances) {
  const int64_t rows = self.size(0);
  const int64_t pairs = rows * (rows - 1) / 2;
  TORCH_CHECK(self.dim() == 2 && gradient.numel() == pairs && distances.numel() == pairs,
              "The gradient of pdist has sizes ", gradient.sizes(), ", but its input ",
              self.sizes());
  const at::Tensor& out = outputs.prepare(0, self.sizes(), {}, self.options());
  if (pairs == 0) {
    out.zero_();
    return;
  }
  const auto square = [&](const at::Tensor& condensed) {
    const at::Tensor dense = condensed.resolve_neg().contiguous();
    at::Tensor whole = create_result({rows, rows}, {}, self.scalar_type(), self.device());
    Work work(whole);
    const Value i = row_number(work, 0, rows);
    const Value j = row_number(work, 1, rows);
    work.submit(whole, work.gather(view_as(dense, {}, {}),
                                   where(i == j, -1, place_of_pair(i, j, rows)), pairs - 1));
    return whole;
  };
  differentiate_distances(out, square(factors_of_pairs(gradient, distances, p)), self, self, p,
                          square(distances), /*is_pdist=*/true);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_cdist_forward"}, boxed(cdist));
  define(library, {"_cdist_backward"}, boxed(cdist_backward));
  define(library, {"_pdist_forward"}, boxed(pdist));
  define(library, {"_pdist_backward"}, boxed(pdist_backward));
}

}  // namespace
}  // namespace ext::aten
