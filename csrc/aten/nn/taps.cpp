#include "aten/nn/taps.h"

#include <ATen/div_rtn.h>
#include <ATen/ops/arange.h>

#include "aten/support/results.h"
#include "aten/support/work.h"

namespace ext::aten {
namespace {

constexpr std::array<int64_t, 3> kRowMajor{3, 2, 1};

// Pairs each tap and result of the outer table with each of the inner one.
at::Tensor crossed(const at::Tensor& outer, const at::Tensor& inner,
                   c10::function_ref<Value(Work&, Value, Value)> combine) {
  const at::Tensor both =
      create_result({outer.size(0), inner.size(0), outer.size(1), inner.size(1)}, {},
                    outer.scalar_type(), outer.device());
  Work work(both);
  const Value first = work.read(outer.unsqueeze(1).unsqueeze(3));
  work.submit(both, combine(work, first, work.read(inner.unsqueeze(1))));
  return both.flatten(2).flatten(0, 1);
}

}  // namespace

at::Tensor count_to(int64_t end, const at::Tensor& like) {
  return at::arange(end, like.options().dtype(at::kLong));
}

int64_t Slide::results_for(int64_t size) const {
  return div_rtn<int64_t>(size + 2 * padding - dilation * (taps - 1) - 1, stride) + 1;
}

Axis Slide::axis(int64_t size, int64_t results, const at::Tensor& like) const {
  const at::Tensor places = create_result({taps, results}, {}, at::kLong, like.device());
  Work work(places);
  const Value padded = work.index({dilation, stride});
  work.submit(places, padded - work.integer(padding));
  return {size, places};
}

Taps::Taps(const std::vector<Axis>& axes)
    : rank_(std::ssize(axes)), places_(axes[0].places.new_zeros({1, 1})) {
  for (const Axis& axis : axes) {
    area_ *= axis.size;
    places_ = crossed(places_, axis.places, [&](Work& work, Value outer, Value inner) {
      const Value size = work.integer(axis.size);
      const Value is_inside = (minimum(outer, inner) >= 0) & (inner < size);
      return where(is_inside, mul_add(outer, size, inner), work.integer(-1));
    });
    weights_ = weights_.defined()
                   ? crossed(weights_, axis.weights, [](Work&, Value a, Value b) { return a * b; })
                   : axis.weights;
  }
}

at::Tensor Taps::planes_of(const at::Tensor& tensor) const {
  return tensor
      .reshape({c10::multiply_integers(tensor.sizes().slice(0, tensor.dim() - rank_)), area_})
      .contiguous();
}

at::DimVector Taps::sizes_for(const at::Tensor& planes) const {
  return {planes.size(0), places_.size(0), places_.size(1)};
}

at::Tensor Taps::read(const at::Tensor& input) const {
  const at::Tensor planes = planes_of(input);
  at::Tensor values = create_result(sizes_for(planes), {}, input.scalar_type(), input.device());
  if (planes.numel() == 0) {
    return values.zero_();
  }
  Work work(values);
  work.submit(values,
              with_bits_of(planes, work.gather(view_as(planes, values.sizes(), {area_, 0, 0}),
                                               work.read(places_), area_ - 1)));
  return values;
}

void Taps::sum(const at::Tensor& out, const at::Tensor& input) const {
  const at::Tensor terms = weights_.defined() ? read(input).mul(weights_) : read(input);
  const at::ScalarType type = c10::promoteTypes(terms.scalar_type(), out.scalar_type());
  out.copy_((terms.size(1) == 1 ? terms : terms.sum(1, /*keepdim=*/false, type)).view(out.sizes()));
}

void Taps::find_largest(const at::Tensor& places, const at::Tensor& input) const {
  const at::Tensor dense = input.contiguous();
  const at::Tensor best = read(dense).amax(1, /*keepdim=*/true);
  const at::Tensor chosen = create_result(best.sizes(), {}, at::kLong, best.device());
  {
    // Like CPU, takes the first of equal numbers but the last NaN.
    const at::Tensor values = read(dense);
    Work work(values);
    const Value x = work.read(values);
    const Value place = work.read(places_);
    const Value is_best = x == work.read(best);
    const Value rank = where(is_best, -1 - place, work.integer(-1 - area_));
    const Value highest =
        work.reduce(Reducer::Max, where(is_nan(x), place, rank), DimMask().set(1));
    work.submit(chosen, where(highest < 0, -1 - highest, highest));
  }
  places.copy_(chosen.view(places.sizes()));
}

void Taps::spread(const at::Tensor& out, const at::Tensor& values) const {
  if (out.numel() == 0 || values.numel() == 0) {
    out.zero_();
    return;
  }
  const at::ScalarType type =
      at::isReducedFloatingType(out.scalar_type()) ? at::kFloat : out.scalar_type();
  const bool is_direct =
      out.is_contiguous() && type == out.scalar_type() && !out.is_conj() && !out.is_neg();
  const at::Tensor planes =
      planes_of(is_direct ? out : create_result(out.sizes(), {}, type, out.device())).zero_();
  const at::DimVector sizes = sizes_for(planes);
  Work work(planes, sizes, kRowMajor);
  const Value value = work.read(values.reshape({sizes[0], -1, sizes[2]}), type);
  const Value term = weights_.defined() ? value * work.read(weights_, type) : value;
  work.scatter({view_as(planes, sizes, {area_, 0, 0}), work.read(places_), area_ - 1,
                DimMask(0b110), /*is_shared=*/true},
               term, Reducer::Sum);
  work.submit();
  if (!is_direct) {
    out.copy_(planes.view(out.sizes()));
  }
}

}  // namespace ext::aten
