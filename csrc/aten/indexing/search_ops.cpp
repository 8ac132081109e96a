// Operators that find each element's place or bin: searchsorted, isin and the histograms.

#include <ATen/core/Tensor.h>
#include <ATen/native/BucketizationUtils.h>
#include <ATen/native/Histogram.h>
#include <ATen/ops/histc_native.h>
#include <ATen/ops/isin_meta.h>
#include <ATen/ops/result_type.h>

#include "aten/indexing/indices.h"
#include "aten/indexing/ranks.h"
#include "aten/support/boxed.h"
#include "aten/support/results.h"
#include "aten/support/shapes.h"

namespace ext::aten {
namespace {

using namespace at::meta;
using OptionalTensor = std::optional<at::Tensor>;

// Kernels search contiguous rows, and no half types.
at::Tensor searchable(const at::Tensor& rows) {
  const at::ScalarType type = rows.scalar_type();
  return rows.resolve_neg().to(at::isReducedFloatingType(type) ? at::kFloat : type).contiguous();
}

Value search(Work& work, const at::Tensor& rows, Value x, bool right) {
  const at::Tensor starts = rows.dim() == 1 ? rows[0] : rows.narrow(-1, 0, 1);
  return work.search(view_of(starts, to_dtype(rows.scalar_type())), rows.size(-1), widen(x), right);
}

void searchsorted(Outputs& outputs, const at::Tensor& sequence, const at::Tensor& self,
                  bool as_int32, bool right, const std::optional<std::string>& side,
                  const OptionalTensor& sorter) {
  const at::TensorOptions options = self.options().dtype(as_int32 ? at::kInt : at::kLong);
  at::native::searchsorted_pre_check(
      sequence, self, outputs[0].defined() ? outputs[0] : self.new_empty({0}, options), as_int32,
      right, side, sorter.value_or(at::Tensor()));
  const at::Tensor& out = outputs.prepare(0, self.sizes(), {}, options);
  if (self.numel() == 0 || sequence.numel() == 0) {
    out.zero_();
    return;
  }
  const at::ScalarType type = at::result_type(sequence, self);
  check_dtype("searchsorted", Dtypes::NoBool, type);
  const at::Tensor rows = searchable((sorter ? sequence.gather(-1, *sorter) : sequence).to(type));
  Work work(out);
  work.submit(out, search(work, rows, work.read(self, type), side ? side == "right" : right));
}

void searchsorted_number(Outputs& outputs, const at::Tensor& sequence, const at::Scalar& number,
                         bool as_int32, bool right, const std::optional<std::string>& side,
                         const OptionalTensor& sorter) {
  searchsorted(outputs, sequence, at::native::searchsorted_scalar_tensor(number, sequence.device()),
               as_int32, right, side, sorter);
}

void bucketize(Outputs& outputs, const at::Tensor& self, const at::Tensor& boundaries,
               bool as_int32, bool right) {
  TORCH_CHECK(boundaries.dim() == 1, "boundaries tensor must be 1 dimension, but got dim(",
              boundaries.dim(), ")");
  searchsorted(outputs, boundaries, self, as_int32, right, {}, {});
}

void bucketize_number(Outputs& outputs, const at::Scalar& number, const at::Tensor& boundaries,
                      bool as_int32, bool right) {
  bucketize(outputs, at::native::searchsorted_scalar_tensor(number, boundaries.device()),
            boundaries, as_int32, right);
}

// From 10 members on, CPU flattens a single number, whose dtype then counts in full.
at::ScalarType type_for_isin(const at::Tensor& self, const at::Tensor& members) {
  const bool is_flattened = self.dim() == 0 && members.numel() >= 10 &&
                            !at::isBarebonesUnsignedType(members.scalar_type());
  return is_flattened ? at::promoteTypes(self.scalar_type(), members.scalar_type())
                      : at::result_type(self, members);
}

// Searches keys, because a NaN among the values would mislead a bisection.
void isin(Outputs& outputs, const at::Tensor& self, const at::Tensor& members, bool assume_unique,
          bool invert) {
  Inferred<structured_isin_Tensor_Tensor>(outputs).meta(self, members, assume_unique, invert);
  const at::Tensor& out = outputs[0];
  if (self.numel() == 0 || members.numel() == 0) {
    out.fill_(invert);
    return;
  }
  const at::ScalarType type = type_for_isin(self, members);
  if (members.numel() == 1) {
    const at::Tensor member = members.reshape({}).to(type);
    out.copy_(invert ? self.to(type).ne(member) : self.to(type).eq(member));
    return;
  }
  const at::Tensor sorted = std::get<0>(members.reshape(-1).to(type).sort());
  const at::ScalarType key_type = sorted.itemsize() == 8 ? at::kUInt64 : at::kUInt32;
  const at::Tensor keys = create_result(sorted.sizes(), {}, key_type, self.device());
  Work prepare(keys);
  prepare.submit(keys, sort_key(prepare.read(sorted)));

  Work work(out);
  const Value x = work.read(self, type);
  const Value place = search(work, keys, cast(sort_key(x), to_dtype(key_type)), /*right=*/false);
  const Value is_member =
      take_along(work, sorted, {1}, 0, minimum(place, work.integer(keys.numel() - 1))) == x;
  work.submit(out, invert ? !is_member : is_member);
}

void isin_number(Outputs& outputs, const at::Tensor& self, const at::Scalar& member,
                 bool assume_unique, bool invert) {
  Inferred<structured_isin_Tensor_Scalar>(outputs).meta(self, member, assume_unique, invert);
  outputs[0].copy_(invert ? self.ne(member) : self.eq(member));
}

void number_isin(Outputs& outputs, const at::Scalar& number, const at::Tensor& members,
                 bool assume_unique, bool invert) {
  Inferred<structured_isin_Scalar_Tensor>(outputs).meta(number, members, assume_unique, invert);
  const at::Tensor self = at::native::searchsorted_scalar_tensor(number, members.device());
  const at::ScalarType type = type_for_isin(self, members);
  const at::Tensor is_member = members.to(type).eq(self.to(type)).any();
  // The meta function leaves the result empty.
  outputs[0].resize_({}).copy_(invert ? is_member.logical_not() : is_member);
}

// Reads a vector that has an element for each sample.
using ReadSamples = c10::function_ref<Value(const at::Tensor&)>;

// The count or weight of the samples in each bin; -1 is no bin. Stretches of a long input each fill
// bins of their own, so that they can run side by side.
at::Tensor fill_bins(const at::Tensor& like, int64_t samples, int64_t bins,
                     const OptionalTensor& weights,
                     c10::function_ref<Value(Work&, ReadSamples)> bin_of) {
  const int64_t stretches =
      std::clamp<int64_t>(samples / std::max<int64_t>(16 * bins, 4096), 1, 8192);
  const at::Tensor totals =
      like.new_zeros({stretches, bins}, at::TensorOptions(weights ? at::kDouble : at::kLong));
  const auto add = [&](int64_t first, int64_t rows, int64_t length) {
    if (length == 0) {
      return;
    }
    const std::array sizes{rows, length};
    Work work(totals, sizes, {2, 1});
    const auto read = [&](const at::Tensor& vector) {
      return work.read(vector.narrow(0, first, rows * length).view(sizes));
    };
    const Value bin = cast(bin_of(work, read), DType::Int64);
    work.scatter({view_as(totals, sizes, {bins, 0}), bin, bins - 1, DimMask().set(1)},
                 weights ? read(*weights) : work.integer(1), Reducer::Sum);
    work.submit();
  };
  add(0, stretches, samples / stretches);
  add(samples - samples % stretches, 1, samples % stretches);
  return stretches == 1 ? totals.squeeze(0) : totals.sum(0);
}

void bincount(Outputs& outputs, const at::Tensor& self, const OptionalTensor& weights,
              int64_t at_least) {
  constexpr const char* kBadInput = "bincount only supports 1-d non-negative integral inputs.";
  check_dtype("bincount", Dtypes::Integers, self.scalar_type());
  TORCH_CHECK(at_least >= 0, "minlength should be >= 0");
  TORCH_CHECK(self.dim() == 1, kBadInput);
  if (self.numel() == 0) {
    outputs[0] = self.new_zeros({at_least}, at::TensorOptions(at::kLong));
    return;
  }
  // As unsigned numbers the negative ones are the largest, so one pass finds both.
  const uint64_t largest = self.to(at::kUInt64).amax().item().toUInt64();
  TORCH_CHECK(largest <= INT64_MAX, kBadInput);
  TORCH_CHECK(!weights || (weights->dim() == 1 && weights->size(0) == self.size(0)),
              "weights should be 1-d and have the same length as input");
  TORCH_CHECK(largest < INT64_MAX, "maximum value of input overflowed, it should be < ", INT64_MAX,
              " but got ", largest);
  const at::Tensor totals = fill_bins(self, self.numel(), std::max<int64_t>(largest + 1, at_least),
                                      weights, [&](Work&, ReadSamples read) { return read(self); });
  outputs[0] = weights && weights->scalar_type() == at::kFloat ? totals.to(at::kFloat) : totals;
}

// `by_division` finds bins as histc does, whatever the rounding of their edges.
void histogram(const at::Tensor& self, const OptionalTensor& weight, bool density, at::Tensor& out,
               at::TensorList edges, bool by_division) {
  check_dtype("histogram", Dtypes::Floating, self.scalar_type());
  if (edges.empty()) {
    out.zero_();
    return;
  }
  const at::Tensor points = self.reshape({-1, self.size(-1)});
  const OptionalTensor weights = weight ? OptionalTensor(weight->reshape(-1)) : weight;
  std::vector<at::Tensor> rows;
  std::ranges::transform(edges, std::back_inserter(rows), searchable);
  const at::Tensor totals =
      fill_bins(self, points.size(0), out.numel(), weights, [&](Work& work, ReadSamples read) {
        std::optional<Value> bin;
        std::optional<Value> is_inside;
        for (int64_t dim = 0; dim < out.dim(); ++dim) {
          const Value x = read(points.select(1, dim));
          const Value left = work.read(edges[dim][0]);
          const Value right = work.read(edges[dim][-1]);
          const Value count = work.integer(out.size(dim));
          const Value place =
              by_division ? cast((x - left) * cast(count, x.dtype) / (right - left), DType::Int64)
                          : search(work, rows[dim], x, /*right=*/true) - 1;
          // The last bin holds its right edge too.
          const Value own_bin = minimum(place, count - 1);
          const Value is_between = (x >= left) & (x <= right);
          bin = bin ? mul_add(*bin, count, own_bin) : own_bin;
          is_inside = is_inside ? *is_inside & is_between : is_between;
        }
        // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() checks
        return where(is_inside.value(), bin.value(), work.integer(-1));
      });
  out.copy_(totals.view(out.sizes()));
  if (density) {
    out.div_(out.sum());
    for (int64_t dim = 0; dim < out.dim(); ++dim) {
      out.div_(along(edges[dim].diff(), dim, out.dim()));
    }
  }
}

// As torch.cuda counts them, since CPU takes no integers: the limits are whole numbers too.
at::Tensor count_integers(const at::Tensor& self, int64_t bins, int64_t low, int64_t high) {
  TORCH_CHECK(bins > 0, "torch.histc: bins must be > 0, but got ", bins);
  TORCH_CHECK(low <= high, "torch.histc: max must be larger than min");
  if (low == high && self.numel() > 0) {
    low = self.to(at::kLong).amin().item().toLong();
    high = self.to(at::kLong).amax().item().toLong();
  }
  if (low == high) {
    low -= low > INT64_MIN ? 1 : 0;
    high += high < INT64_MAX ? 1 : 0;
  }
  const uint64_t range = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  const DType scaled = range <= UINT64_MAX / bins ? DType::UInt64 : DType::Float64;
  const at::Tensor samples = self.reshape(-1);
  return fill_bins(self, samples.numel(), bins, {}, [&](Work& work, ReadSamples read) {
    const Value x = cast(read(samples), DType::Int64);
    const Value first = work.integer(low);
    const Value count = work.integer(bins);
    const Value place = cast(cast(x - first, DType::UInt64), scaled) * cast(count, scaled) /
                        cast(work.constant(DType::UInt64, range), scaled);
    return where((x >= first) & (x <= work.integer(high)),
                 minimum(cast(place, DType::Int64), count - 1), work.integer(-1));
  });
}

void histc(Outputs& outputs, const at::Tensor& self, int64_t bins, const at::Scalar& low,
           const at::Scalar& high) {
  if (at::isIntegralType(self.scalar_type(), /*includeBool=*/false) &&
      self.scalar_type() != at::kUInt64) {
    const at::Tensor counts = count_integers(self, bins, low.toLong(), high.toLong());
    outputs.prepare(0, {bins}, {}, self.options()).copy_(counts);
  } else if (outputs[0].defined()) {
    at::native::histogram_histc_out(self, bins, low, high, outputs[0]);
  } else {
    outputs[0] = at::native::histogram_histc(self, bins, low, high);
  }
}

void outer_edges(const at::Tensor& points, int64_t dims, std::vector<double>& lowest,
                 std::vector<double>& highest) {
  const auto [low, high] = points.aminmax(0);
  std::copy_n(low.to(at::kCPU, at::kDouble).const_data_ptr<double>(), dims, lowest.begin());
  std::copy_n(high.to(at::kCPU, at::kDouble).const_data_ptr<double>(), dims, highest.begin());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"searchsorted.Tensor", "", "searchsorted.Tensor_out"}, boxed(searchsorted));
  define(library, {"searchsorted.Scalar", "", "searchsorted.Scalar_out"},
         boxed(searchsorted_number));
  define(library, {"bucketize.Tensor", "", "bucketize.Tensor_out"}, boxed(bucketize));
  define(library, {"bucketize.Scalar"}, boxed(bucketize_number));
  define(library, {"isin.Tensor_Tensor", "", "isin.Tensor_Tensor_out"}, boxed(isin));
  define(library, {"isin.Tensor_Scalar", "", "isin.Tensor_Scalar_out"}, boxed(isin_number));
  define(library, {"isin.Scalar_Tensor", "", "isin.Scalar_Tensor_out"}, boxed(number_isin));
  define(library, {"bincount"}, boxed(bincount));

  define(library, {"histc", "", "histc.out"}, boxed(histc));
  define(library, {"histogram.bin_ct", "", "histogram.bin_ct_out"}, SharedWithCpu());
  define(library, {"histogram.bins_tensor", "", "histogram.bins_tensor_out"}, SharedWithCpu());
  define(library, {"_histogramdd_bin_edges"}, SharedWithCpu());
  define(library, {"_histogramdd_from_bin_cts"}, SharedWithCpu());
  define(library, {"_histogramdd_from_bin_tensors"}, SharedWithCpu());
  at::native::histogram_select_outer_bin_edges_stub.set_privateuse1_dispatch_ptr(outer_edges);
  at::native::histogramdd_stub.set_privateuse1_dispatch_ptr(
      [](const at::Tensor& self, const OptionalTensor& weight, bool density, at::Tensor& out,
         const at::TensorList& edges) {
        histogram(self, weight, density, out, edges, /*by_division=*/false);
      });
  at::native::histogramdd_linear_stub.set_privateuse1_dispatch_ptr(
      [](const at::Tensor& self, const OptionalTensor& weight, bool density, at::Tensor& out,
         const at::TensorList& edges, bool agrees_with_edges) {
        histogram(self, weight, density, out, edges, !agrees_with_edges);
      });
}

}  // namespace
}  // namespace ext::aten
