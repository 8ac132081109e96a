// Fourier transforms. torch.fft, stft and istft are built on these three operators.
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/native/SpectralOpsUtils.h>

#include "aten/linalg/problem.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

using Direction = Fourier::Direction;
using Norm = at::native::fft_norm_mode;

struct Transform {
  Direction direction;
  at::DimVector dims;  // the last is the one that a real signal's spectrum halves
  Norm norm;
  int64_t real_length = 0;  // of ToReal

  bool is_complex() const {
    return direction == Direction::Forward || direction == Direction::Backward;
  }
};

// Outermost first, and as CPU's results lie: the batch, then the signal, each in the input's order.
at::DimVector memory_order(const at::Tensor& input, const Transform& transform) {
  const auto by_stride = [&](int64_t a, int64_t b) { return input.stride(a) > input.stride(b); };
  const auto is_in_batch = [&](int64_t dim) {
    return std::ranges::count(transform.dims, dim) == 0;
  };
  at::DimVector order(input.dim());
  std::iota(order.begin(), order.end(), 0);
  int64_t* const signal = std::partition(order.begin(), order.end(), is_in_batch);
  std::ranges::copy(transform.dims, signal);
  std::stable_sort(order.begin(), signal, by_stride);
  std::stable_sort(signal, order.end() - (transform.is_complex() ? 0 : 1), by_stride);
  return order;
}

at::Tensor create_in_order(at::IntArrayRef sizes, at::IntArrayRef order, at::ScalarType type,
                           c10::Device device) {
  at::DimVector strides(sizes.size());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = std::exchange(stride, stride * std::max<int64_t>(sizes[order[i]], 1));
  }
  return create_result(sizes, strides, type, device);
}

// The output is dense in that order.
void submit_transform(const at::Tensor& out, const at::Tensor& input, at::IntArrayRef order,
                      const Transform& transform) {
  const at::IntArrayRef signal = order.slice(order.size() - transform.dims.size());
  Layout batch;
  for (size_t i = order.size() - signal.size(); i-- > 0;) {
    batch.push({input.size(order[i]), input.stride(order[i])});
  }
  const auto repeats = [&](int64_t dim) { return input.size(dim) > 1 && input.stride(dim) == 0; };
  if (batch.dims().size() > 1 || std::ranges::any_of(order, repeats)) {
    const at::Tensor dense =
        create_in_order(input.sizes(), order, input.scalar_type(), input.device());
    submit_transform(out, dense.copy_(input), order, transform);
    return;
  }
  const int64_t batch_stride = batch.dims().empty() ? input.numel() : batch.dims()[0].stride;
  Fourier fourier{transform.direction, 0, batch.numel(), batch_stride, {1, 1, 1}, {1, 1, 1}};
  int64_t span = 1;
  for (const int64_t dim : signal) {
    const int64_t length = std::max(input.size(dim), out.size(dim));
    if (length > 1 || dim == signal.back()) {
      fourier.lengths[fourier.rank] = length;
      fourier.strides[fourier.rank++] = input.size(dim) > 1 ? input.stride(dim) : 1;
      span += (input.size(dim) - 1) * input.stride(dim);
    }
  }
  const double volume = c10::multiply_integers(fourier.lengths);
  Work work(out);
  work.add_matrices(view_as(input, {fourier.batch, 1, span}, {batch_stride, span, 1}));
  work.add_dense(view_of(out, to_dtype(out.scalar_type())), /*is_written=*/true);
  work.add_number(engine::bits_of(transform.norm == Norm::none   ? 1
                                  : transform.norm == Norm::by_n ? 1 / volume
                                                                 : 1 / std::sqrt(volume)));
  work.become(fourier);
  work.submit();
}

at::Tensor transformed(const at::Tensor& input, const Transform& transform) {
  const auto& [direction, dims, norm, real_length] = transform;
  at::DimVector sizes(input.sizes());
  int64_t& last = sizes[dims.back()];
  last = direction == Direction::FromReal ? last / 2 + 1
         : direction == Direction::ToReal ? real_length
                                          : last;
  const at::DimVector order = memory_order(input, transform);
  at::Tensor out =
      create_in_order(sizes, order,
                      direction == Direction::ToReal ? c10::toRealValueType(input.scalar_type())
                                                     : c10::toComplexType(input.scalar_type()),
                      input.device());
  if (out.numel() == 0) {
    return out;
  }
  if (dims.size() <= Fourier::kMaxRank) {
    submit_transform(out, input, order, transform);
    return out;
  }
  const int64_t* const signal = order.end() - dims.size();
  const int64_t* const cut = order.end() - Fourier::kMaxRank;
  const at::Tensor partly = transformed(input, {direction, at::DimVector(cut, order.end()), norm});
  const Direction onward = direction == Direction::Backward ? direction : Direction::Forward;
  return out.copy_(transformed(partly, {onward, at::DimVector(signal, cut), norm}));
}

Transform checked_transform(const at::Tensor& self, Direction direction, at::IntArrayRef dims,
                            int64_t norm) {
  const bool takes_real =
      direction == Direction::FromReal || direction == Direction::FromRealToWhole;
  TORCH_CHECK(takes_real ? self.is_floating_point() : self.is_complex(), "Only supports ",
              takes_real ? "floating-point" : "complex",
              " dtypes, but found: ", self.scalar_type());
  const at::ScalarType real = c10::toRealValueType(self.scalar_type());
  TORCH_CHECK(real == at::kFloat || real == at::kDouble, "Unsupported dtype ", self.scalar_type());
  TORCH_CHECK(norm >= 0 && norm <= static_cast<int64_t>(Norm::by_n),
              "Unsupported normalization type ", norm);
  Transform transform{direction, at::DimVector(dims), static_cast<Norm>(norm)};
  TORCH_CHECK(transform.is_complex() || !dims.empty(), "A real transform needs a dimension");
  at::dim_list_to_bitset(dims, self.dim());  // throws for a repeated one
  for (int64_t& dim : transform.dims) {
    dim = at::maybe_wrap_dim(dim, self.dim(), /*wrap_scalar=*/false);
    TORCH_CHECK(self.size(dim) > 0, "Invalid number of data points (0) specified");
  }
  return transform;
}

void complex_to_complex(Outputs& outputs, const at::Tensor& self, at::IntArrayRef dims,
                        int64_t norm, bool forward) {
  const Transform transform =
      checked_transform(self, forward ? Direction::Forward : Direction::Backward, dims, norm);
  deliver(outputs[0], dims.empty() ? self.clone() : transformed(self, transform));
}

void real_to_complex(Outputs& outputs, const at::Tensor& self, at::IntArrayRef dims, int64_t norm,
                     bool is_halved) {
  const Direction direction = is_halved ? Direction::FromReal : Direction::FromRealToWhole;
  deliver(outputs[0], transformed(self, checked_transform(self, direction, dims, norm)));
}

// The other axes go first and apart. A library's result for several would depend on how it treats a
// spectrum that is not quite Hermitian.
void complex_to_real(Outputs& outputs, const at::Tensor& self, at::IntArrayRef dims, int64_t norm,
                     int64_t length) {
  Transform others = checked_transform(self, Direction::ToReal, dims, norm);
  others.direction = Direction::Backward;
  const int64_t last = others.dims.pop_back_val();
  TORCH_CHECK(length > 0 && length / 2 < self.size(last), "A spectrum of ", self.size(last),
              " elements cannot give a real signal of ", length);
  const at::Tensor half = self.narrow(last, 0, length / 2 + 1);
  deliver(outputs[0], transformed(others.dims.empty() ? half : transformed(half, others),
                                  {Direction::ToReal, {last}, others.norm, length}));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"_fft_c2c", "", "_fft_c2c.out"}, boxed(complex_to_complex));
  define(library, {"_fft_r2c", "", "_fft_r2c.out"}, boxed(real_to_complex));
  define(library, {"_fft_c2r", "", "_fft_c2r.out"}, boxed(complex_to_real));
}

}  // namespace
}  // namespace ext::aten
