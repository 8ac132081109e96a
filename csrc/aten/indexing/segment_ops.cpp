// Reductions of slices that go together: segment_reduce and index_reduce.
#include <ATen/TensorOperators.h>
#include <ATen/native/SegmentReduce.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/index_reduce_meta.h>
#include <ATen/ops/searchsorted.h>

#include "aten/indexing/bags.h"
#include "aten/indexing/indices.h"
#include "aten/support/boxed.h"
#include "aten/support/results.h"
#include "aten/support/shapes.h"
#include "engine/formulas/formula.h"

namespace ext::aten {
namespace {

using at::native::ReductionType;
using Initial = std::optional<at::Scalar>;

// A mean is a sum at first.
Bags::Result result_for(ReductionType type) {
  using enum Bags::Result;
  return type == ReductionType::MAX    ? Max
         : type == ReductionType::MIN  ? Min
         : type == ReductionType::PROD ? Prod
                                       : Sum;
}

Value combined(ReductionType type, Value a, Value b) {
  return type == ReductionType::MAX    ? maximum(a, b)
         : type == ReductionType::MIN  ? minimum(a, b)
         : type == ReductionType::PROD ? a * b
                                       : a + b;
}

// Along the last dimension of their bounds.
struct Segments {
  at::Tensor begins;
  at::Tensor ends;

  static Segments by_lengths(const at::Tensor& lengths) {
    check_dtype("segment_reduce", Dtypes::Integers, lengths.scalar_type());
    const at::Tensor ends = lengths.cumsum(-1);
    return {ends - lengths, ends};
  }
  static Segments by_offsets(const at::Tensor& offsets) {
    check_dtype("segment_reduce", Dtypes::Integers, offsets.scalar_type());
    TORCH_CHECK(offsets.size(-1) > 0, "segment_reduce(): offsets must not be empty");
    return {offsets.slice(-1, 0, -1), offsets.slice(-1, 1)};
  }

  int64_t dim() const { return ends.dim() - 1; }
  // With dimensions of size 1 for those of the data that follow.
  static at::Tensor beside(const at::Tensor& data, const at::Tensor& each) {
    at::DimVector sizes(each.sizes());
    sizes.resize(data.dim(), 1);
    return each.reshape(sizes);
  }

  at::Tensor reduce(ReductionType type, const at::Tensor& data, const Initial& initial = {}) const {
    check_dtype("segment_reduce", Dtypes::Floating, data.scalar_type());
    TORCH_CHECK(ends.sizes().slice(0, dim()) == data.sizes().slice(0, dim()),
                "segment_reduce(): segments of sizes ", ends.sizes(), " do not fit data of sizes ",
                data.sizes());
    at::DimVector sizes(data.sizes());
    sizes[dim()] = ends.size(-1);
    at::Tensor out = create_result(sizes, {}, data.scalar_type(), data.device());
    const at::Tensor lengths =
        type == ReductionType::MEAN ? beside(data, ends - begins) : at::Tensor();
    combine_bags(result_for(type), out, data, dim(), {{}, {}, begins, ends},
                 [&](Work& work, Value x) {
                   if (initial) {
                     x = combined(type, widen(work.number(*initial, data.scalar_type())), x);
                   }
                   if (!lengths.defined()) {
                     return x;
                   }
                   const Value length = work.read(lengths, real_type_for(data));
                   return x / (initial ? maximum(length, constant(length, 1)) : length);
                 });
    return out;
  }

  at::Tensor differentiate(const at::Tensor& gradient, const at::Tensor& result,
                           const at::Tensor& data, ReductionType type,
                           const Initial& initial) const {
    if (data.numel() == 0 || ends.numel() == 0) {
      return data.new_zeros(data.sizes());
    }
    const at::Tensor places =
        at::arange(data.size(dim()), ends.options()).expand(data.sizes().slice(0, dim() + 1));
    const at::Tensor owners = at::searchsorted(ends.contiguous(), places.contiguous(),
                                               /*out_int32=*/false, /*right=*/true);
    const at::Tensor is_owned = (owners < ends.size(-1)) & (places >= begins.narrow(-1, 0, 1));
    const at::Tensor index = beside(data, owners.clamp_max(ends.size(-1) - 1)).expand(data.sizes());
    const auto spread = [&](const at::Tensor& each) { return each.gather(dim(), index); };
    const auto count = [&](const at::Tensor& mask) {
      return spread(reduce(ReductionType::SUM, mask.to(real_type_for(data))));
    };
    at::Tensor slopes =
        spread(type == ReductionType::MEAN ? gradient / beside(data, ends - begins) : gradient);
    if (type == ReductionType::MAX || type == ReductionType::MIN) {
      const at::Tensor is_chosen = data.isnan() | (data == spread(result));
      // CPU shares only a positive gradient among ties.
      slopes = (slopes / count(is_chosen)).where(slopes > 0, slopes).where(is_chosen, 0);
    } else if (type == ReductionType::PROD) {
      const at::Tensor is_zero = data == 0;
      const at::Tensor is_nan = data.isnan();
      const at::Tensor cannot_divide = is_zero | is_nan;
      const at::Tensor rest = spread(reduce(type, data.masked_fill(cannot_divide, 1), initial));
      const at::Tensor of_others =
          (rest * (count(is_zero) == is_zero)).masked_fill(count(is_nan) != is_nan, NAN);
      slopes = (slopes * of_others).where(cannot_divide, slopes * spread(result) / data);
    }
    return slopes.where(beside(data, is_owned), 0).to(data.scalar_type());
  }
};

template <Segments (*kSegments)(const at::Tensor&)>
at::Tensor reduce_segments(ReductionType type, const at::Tensor& data, const at::Tensor& bounds,
                           int64_t, const Initial& initial) {
  return kSegments(bounds).reduce(type, data, initial);
}

template <Segments (*kSegments)(const at::Tensor&)>
at::Tensor segments_gradient(const at::Tensor& gradient, const at::Tensor& result,
                             const at::Tensor& data, ReductionType type, const at::Tensor& bounds,
                             int64_t, const Initial& initial) {
  return kSegments(bounds).differentiate(gradient, result, data, type, initial);
}

// Long slices pay for a sort, after which each is combined whole.
void reduce_sorted(const at::Tensor& out, const at::Tensor& self, int64_t dim,
                   const at::Tensor& index, const at::Tensor& source, ReductionType type,
                   bool includes_self) {
  const BagEntries entries = sorted_into_bags(index.reshape(-1), self.size(dim));
  const at::Tensor counts =
      along(entries.ends.sub(entries.begins).to(real_type_for(self)), dim, self.dim());
  combine_bags(result_for(type), out, source, dim, entries, [&](Work& work, Value x) {
    const Value own = widen(work.read(self));
    const Value count = work.read(counts);
    x = includes_self ? combined(type, own, x) : x;
    return where(count == 0, own,
                 type == ReductionType::MEAN ? x / (includes_self ? count + 1 : count) : x);
  });
}

void index_reduce(Outputs& outputs, const at::Tensor& self, int64_t dim, const at::Tensor& index,
                  const at::Tensor& source, std::string_view reduce, bool includes_self) {
  constexpr int64_t kLongSlice = 8;
  dim = Inferred<at::meta::structured_index_reduce>(outputs)
            .meta(self, dim, index, source, reduce, includes_self)
            .dim;
  check_dtype("index_reduce", Dtypes::NoBool, self.scalar_type());
  const at::Tensor& out = outputs[0];
  if (source.numel() == 0) {
    out.copy_(self);
    return;
  }
  const at::Tensor slices = at_least_1d(source);
  const int64_t size = at_least_1d(self).size(dim);
  // CPU's type of error for an empty dimension depends on include_self.
  const engine::Fault fault =
      size > 0 || includes_self ? engine::Fault::Index : engine::Fault::Runtime;
  Work check(index);
  const Value given = check.read(index, at::kLong);
  Displacement(check, "index_reduce", fault, /*wraps=*/false).add(given, size, 1);
  const at::Tensor checked = create_result(index.sizes(), {}, at::kLong, index.device());
  check.submit(checked, minimum(maximum(given, check.integer(0)), check.integer(size - 1)));
  if (self.is_floating_point() &&
      c10::multiply_integers(slices.sizes().slice(dim + 1)) >= kLongSlice) {
    reduce_sorted(out, self, dim, checked, source, at::native::get_reduction_enum(reduce),
                  includes_self);
  } else {
    at_least_1d(out.copy_(self))
        .scatter_reduce_(dim, along(checked, dim, slices.dim()).expand_as(slices), slices, reduce,
                         includes_self);
  }
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, forms_of("index_reduce"), boxed(index_reduce));
  define(library, {"segment_reduce"}, SharedWithCpu());
  define(library, {"_segment_reduce_backward"}, SharedWithCpu());
  using namespace at::native;
  _segment_reduce_lengths_stub.set_privateuse1_dispatch_ptr(reduce_segments<Segments::by_lengths>);
  _segment_reduce_offsets_stub.set_privateuse1_dispatch_ptr(reduce_segments<Segments::by_offsets>);
  _segment_reduce_lengths_backward_stub.set_privateuse1_dispatch_ptr(
      segments_gradient<Segments::by_lengths>);
  _segment_reduce_offsets_backward_stub.set_privateuse1_dispatch_ptr(
      segments_gradient<Segments::by_offsets>);
}

}  // namespace
}  // namespace ext::aten
