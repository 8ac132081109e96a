// Layer, group and batch norm. Each views its input so that a group of elements is some of its
// dimensions, and the parameters broadcast. Half types compute in float.
#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/native/layer_norm.h>
#include <ATen/ops/native_batch_norm.h>
#include <torch/version.h>

#include <numeric>

#include "aten/reductions/reducing.h"
#include "aten/support/boxed.h"
#include "aten/support/meta.h"
#include "aten/support/work.h"

namespace ext::aten {
namespace {

using OptionalTensor = std::optional<at::Tensor>;
using Wanted = std::array<bool, 3>;

at::Tensor wide(const at::Tensor& tensor) {
  return tensor.scalar_type() == at::kDouble ? tensor : tensor.to(at::kFloat);
}

// Parameters are of the input's dtype, or float for a half input. Statistics are kept in theirs.
at::ScalarType parameter_type(const at::Tensor& input, std::initializer_list<OptionalTensor> all) {
  check_dtype("norm", Dtypes::Floating, input.scalar_type());
  std::optional<at::ScalarType> type;
  for (const OptionalTensor& parameter : all) {
    if (parameter) {
      type = type.value_or(parameter->scalar_type());
      const bool fits = type == input.scalar_type() ||
                        (type == at::kFloat && at::isReducedFloatingType(input.scalar_type()));
      TORCH_CHECK(fits && type == parameter->scalar_type(), "mixed dtype: an input of ",
                  input.scalar_type(), " cannot have a parameter of ", parameter->scalar_type());
    }
  }
  return type.value_or(input.scalar_type());
}

class Norm {
 public:
  // `parameter_sizes` are how a parameter broadcasts against the input.
  Norm(at::Tensor input, at::IntArrayRef dims, at::IntArrayRef parameter_sizes)
      : input_(std::move(input)),
        dims_(dims),
        parameter_sizes_(parameter_sizes),
        sizes_(input_.sizes()) {
    for (const int64_t dim : dims) {
      count_ *= std::exchange(sizes_[dim], 1);
    }
  }

  void measure(double epsilon) {
    const at::ScalarType type = at::toOpMathType(input_.scalar_type());
    const DimMask dims = mask_of(input_, dims_);
    for (at::Tensor* statistic : {&mean, &variance, &inverse_deviation}) {
      *statistic = create_reduced(input_, dims, type);
      if (input_.numel() == 0) {
        fill_with_nan(*statistic);
      }
    }
    const auto count = static_cast<double>(count_);
    Work first(input_);
    first.submit(mean, add_up(first, first.read(input_, type), dims) / count);
    Work second(input_);
    const Value x = second.read(input_, type);
    const Value deviation = x - second.read(mean);
    const Value spread = second.reduce(Reducer::Sum, deviation * deviation, dims) / count;
    second.write(variance, spread);
    second.submit(inverse_deviation, apply(Op::Rsqrt, {spread + epsilon}));
  }

  void take(const at::Tensor& known_mean, const at::Tensor& known_inverse_deviation) {
    mean = wide(known_mean).reshape(sizes_);
    inverse_deviation = wide(known_inverse_deviation).reshape(sizes_);
  }

  void write(const at::Tensor& out, const OptionalTensor& weight,
             const OptionalTensor& bias) const {
    Work work(out);
    const at::ScalarType type = mean.scalar_type();
    const Value x = work.read(input_, type);
    Value y = x - work.read(mean);
    y = y * work.read(inverse_deviation);
    y = weight ? y * work.read(shaped(*weight), type) : y;
    write_result(work, out, bias ? y + work.read(shaped(*bias), type) : y);
    work.submit();
  }

  // One multiply-add for each element. CPU does so for channels, and infinities show the
  // difference.
  void write_folded(const at::Tensor& out, const OptionalTensor& weight,
                    const OptionalTensor& bias) const {
    const at::Tensor scale =
        weight ? inverse_deviation * wide(*weight).reshape(parameter_sizes_) : inverse_deviation;
    const at::Tensor shift =
        bias ? wide(*bias).reshape(parameter_sizes_) - mean * scale : -mean * scale;
    Work work(out);
    const Value x = work.read(input_, scale.scalar_type());
    write_result(work, out, mul_add(x, work.read(scale), work.read(shift)));
    work.submit();
  }

  // `was_measured`: the statistics came from the input, so its gradient flows through them too.
  void differentiate(Outputs& outputs, const at::Tensor& gradient, const OptionalTensor& weight,
                     Wanted wanted, bool was_measured) const {
    // Each use computes these afresh, so that they are never written.
    const auto incoming = [&] { return wide(gradient.reshape(input_.sizes())); };
    const auto scaled = [&] {
      return weight ? incoming() * wide(*weight).reshape(parameter_sizes_) : incoming();
    };
    const auto normalised = [&] { return (wide(input_) - mean) * inverse_deviation; };
    if (wanted[0]) {
      at::Tensor slope;
      if (was_measured) {
        const at::Tensor shift = average(scaled());
        const at::Tensor stretch = average(scaled() * normalised());
        slope = scaled() - shift - normalised() * stretch;
      } else {
        slope = scaled();
      }
      outputs[0].view(input_.sizes()).copy_(slope * inverse_deviation);
    }
    for (const int index : {1, 2}) {
      if (wanted[index]) {
        const at::Tensor terms = index == 1 ? incoming() * normalised() : incoming();
        outputs[index].view(parameter_sizes_).copy_(terms.sum_to_size(parameter_sizes_));
      }
    }
  }

  int64_t count() const { return count_; }

  at::Tensor mean;
  at::Tensor variance;
  at::Tensor inverse_deviation;

 private:
  at::Tensor shaped(const at::Tensor& parameter) const {
    return parameter.sizes() == parameter_sizes_ ? parameter : parameter.reshape(parameter_sizes_);
  }
  at::Tensor average(const at::Tensor& terms) const { return terms.mean(dims_, /*keepdim=*/true); }

  at::Tensor input_;
  at::DimVector dims_;
  at::DimVector parameter_sizes_;
  at::DimVector sizes_;  // of a statistic
  int64_t count_ = 1;
};

void write_statistics(Outputs& outputs, const Norm& norm, at::IntArrayRef sizes,
                      at::ScalarType type) {
  const at::TensorOptions options = outputs[0].options().dtype(type);
  for (const int index : {1, 2}) {
    const at::Tensor& statistic = index == 1 ? norm.mean : norm.inverse_deviation;
    if (!outputs[index].defined() && statistic.sizes() == sizes &&
        statistic.scalar_type() == type) {
      outputs[index] = statistic;
    } else {
      outputs.prepare(index, sizes, {}, options).copy_(statistic.reshape(sizes));
    }
  }
}

void prepare_parameter_gradients(Outputs& outputs, at::IntArrayRef sizes, at::TensorOptions options,
                                 Wanted wanted) {
  for (const int index : {1, 2}) {
    if (wanted[index]) {
      outputs.prepare(index, sizes, {}, options);
    }
  }
}

void check_channels(int64_t channels, std::initializer_list<OptionalTensor> parameters) {
  for (const OptionalTensor& parameter : parameters) {
    TORCH_CHECK(!parameter || parameter->numel() == channels, "A norm over ", channels,
                " channels cannot have a parameter of sizes ", parameter->sizes());
  }
}

Norm by_layer(const at::Tensor& input, at::IntArrayRef shape, const OptionalTensor& weight,
              const OptionalTensor& bias) {
  at::native::_check_layer_norm_inputs(input, shape, weight.value_or(at::Tensor()),
                                       bias.value_or(at::Tensor()));
  at::DimVector dims(shape.size());
  std::iota(dims.begin(), dims.end(), input.dim() - std::ssize(shape));
  return {input, dims, shape};
}

void layer_norm(Outputs& outputs, const at::Tensor& input, at::IntArrayRef shape,
                const OptionalTensor& weight, const OptionalTensor& bias, double epsilon) {
  const at::ScalarType type = parameter_type(input, {weight, bias});
  Norm norm = by_layer(input, shape, weight, bias);
  norm.measure(epsilon);
  norm.write(outputs.prepare(0, input.sizes(), {}, input.options()), weight, bias);
  if (norm.count() == 0) {
    norm.mean.zero_();
  }
  write_statistics(outputs, norm, norm.mean.sizes(), type);
}

void layer_norm_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& input,
                         at::IntArrayRef shape, const at::Tensor& mean,
                         const at::Tensor& inverse_deviation, const OptionalTensor& weight,
                         const OptionalTensor& bias, Wanted wanted) {
  Norm norm = by_layer(input, shape, weight, bias);
  norm.take(mean, inverse_deviation);
  if (wanted[0]) {
    outputs.prepare(0, input.sizes(), {}, input.options());
  }
  prepare_parameter_gradients(outputs, shape,
                              input.options().dtype(parameter_type(input, {weight, bias})), wanted);
  norm.differentiate(outputs, gradient, weight, wanted, /*was_measured=*/true);
}

at::DimVector grouped_sizes(int64_t batch, int64_t channels, int64_t area, int64_t groups) {
  TORCH_CHECK(groups > 0 && channels % groups == 0,
              "Expected number of channels in input to be divisible by num_groups, but got ",
              channels, " and num_groups=", groups);
  return {batch, groups, channels / groups, area};
}

Norm by_group(const at::Tensor& input, at::IntArrayRef sizes) {
  return {input.reshape(sizes), {2, 3}, {sizes[1], sizes[2], 1}};
}

void group_norm(Outputs& outputs, const at::Tensor& input, const OptionalTensor& weight,
                const OptionalTensor& bias, int64_t batch, int64_t channels, int64_t area,
                int64_t groups, double epsilon) {
  const at::ScalarType type = parameter_type(input, {weight, bias});
  TORCH_CHECK(TORCH_VERSION_MINOR >= 14 || input.is_contiguous(input.suggest_memory_format()),
              "native_group_norm takes a contiguous input");
  check_channels(channels, {weight, bias});
  const at::DimVector sizes = grouped_sizes(batch, channels, area, groups);
  Norm norm = by_group(input, sizes);
  norm.measure(epsilon);
  const at::Tensor out = prepare_like(outputs, input, input.sizes()).view(sizes);
  weight || bias ? norm.write_folded(out, weight, bias) : norm.write(out, {}, {});
  write_statistics(outputs, norm, {batch, groups}, type);
}

void group_norm_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& input,
                         const at::Tensor& mean, const at::Tensor& inverse_deviation,
                         const OptionalTensor& weight, int64_t batch, int64_t channels,
                         int64_t area, int64_t groups, Wanted wanted) {
  Norm norm = by_group(input, grouped_sizes(batch, channels, area, groups));
  norm.take(mean, inverse_deviation);
  if (wanted[0]) {
    prepare_like(outputs, input, input.sizes());
  }
  prepare_parameter_gradients(outputs, {channels}, mean.options(), wanted);
  norm.differentiate(outputs, gradient, weight, wanted, /*was_measured=*/true);
}

Norm by_channel(const at::Tensor& input) {
  at::DimVector parameter_sizes(input.dim(), 1);
  parameter_sizes[1] = input.size(1);
  at::DimVector dims{0};
  for (int64_t dim = 2; dim < input.dim(); ++dim) {
    dims.push_back(dim);
  }
  return {input, dims, parameter_sizes};
}

void take_running(Norm& norm, const OptionalTensor& mean, const OptionalTensor& variance,
                  double epsilon) {
  TORCH_CHECK_VALUE(mean && variance,
                    "running_mean and running_var must be defined in evaluation mode");
  norm.take(*mean, (wide(*variance) + epsilon).rsqrt());
}

void batch_norm(Outputs& outputs, const at::Tensor& input, const OptionalTensor& weight,
                const OptionalTensor& bias, const OptionalTensor& running_mean,
                const OptionalTensor& running_variance, bool training, double momentum,
                double epsilon) {
  const at::ScalarType type = parameter_type(input, {weight, bias, running_mean, running_variance});
  TORCH_CHECK_VALUE(running_mean.has_value() == running_variance.has_value(),
                    "running_mean and running_var must either both be None or neither be None");
  TORCH_CHECK(!training || input.numel() > 0,
              "input tensor must have at least one element, but got input_sizes = ", input.sizes());
  check_channels(input.size(1), {weight, bias, running_mean, running_variance});
  Norm norm = by_channel(input);
  training ? norm.measure(epsilon) : take_running(norm, running_mean, running_variance, epsilon);
  const at::Tensor& out = prepare_like(outputs, input, input.sizes());
  input.is_contiguous(input.suggest_memory_format()) ? norm.write_folded(out, weight, bias)
                                                     : norm.write(out, weight, bias);
  if (!training) {
    outputs.prepare(1, {0}, {}, input.options().dtype(type));
    outputs.prepare(2, {0}, {}, input.options().dtype(type));
    return;
  }
  write_statistics(outputs, norm, {input.size(1)}, type);
  if (running_mean && running_variance) {
    const auto count = static_cast<double>(norm.count());
    running_mean->copy_(wide(*running_mean) * (1 - momentum) + norm.mean.view(-1) * momentum);
    running_variance->copy_(wide(*running_variance) * (1 - momentum) +
                            norm.variance.view(-1) * (momentum * count / (count - 1)));
  }
}

void batch_norm_without_statistics(Outputs& outputs, const at::Tensor& input,
                                   const OptionalTensor& weight, const OptionalTensor& bias,
                                   bool training, double momentum, double epsilon) {
  batch_norm(outputs, input, weight, bias, {}, {}, training, momentum, epsilon);
}

void batch_norm_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& input,
                         const OptionalTensor& weight, const OptionalTensor& running_mean,
                         const OptionalTensor& running_variance, const OptionalTensor& mean,
                         const OptionalTensor& inverse_deviation, bool training, double epsilon,
                         Wanted wanted) {
  Norm norm = by_channel(input);
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() checks
  training ? norm.take(mean.value(), inverse_deviation.value())
           : take_running(norm, running_mean, running_variance, epsilon);
  if (wanted[0]) {
    prepare_like(outputs, input, input.sizes());
  }
  prepare_parameter_gradients(outputs, {input.size(1)},
                              input.options().dtype(parameter_type(input, {weight, running_mean})),
                              wanted);
  norm.differentiate(outputs, gradient, weight, wanted, training);
}

// Its fourth result is memory that only cuDNN uses.
std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor> batch_norm_with_update(
    const at::Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
    at::Tensor& running_mean, at::Tensor& running_variance, double momentum, double epsilon) {
  return std::tuple_cat(at::native_batch_norm(input, weight, bias, running_mean, running_variance,
                                              /*training=*/true, momentum, epsilon),
                        std::tuple(create_result({0}, {}, at::kByte, input.device())));
}

std::tuple<at::Tensor&, at::Tensor&, at::Tensor&, at::Tensor&> batch_norm_with_update_out(
    const at::Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
    at::Tensor& running_mean, at::Tensor& running_variance, double momentum, double epsilon,
    at::Tensor& out, at::Tensor& mean, at::Tensor& inverse_deviation, at::Tensor& reserve) {
  at::native_batch_norm_out(out, mean, inverse_deviation, input, weight, bias, running_mean,
                            running_variance, /*training=*/true, momentum, epsilon);
  return {out, mean, inverse_deviation, reserve};
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_pure(library, {"native_layer_norm"}, boxed(layer_norm));
  define_pure(library, {"native_layer_norm_backward"}, boxed(layer_norm_backward));
  define_pure(library, {"native_group_norm"}, boxed(group_norm));
  define_pure(library, {"native_group_norm_backward"}, boxed(group_norm_backward));
  define_pure(library, {"native_batch_norm", "", "native_batch_norm.out"}, boxed(batch_norm));
  define_pure(library, {"_native_batch_norm_legit", "", "_native_batch_norm_legit.out"},
              boxed(batch_norm));
  define_pure(library,
              {"_native_batch_norm_legit.no_stats", "", "_native_batch_norm_legit.no_stats_out"},
              boxed(batch_norm_without_statistics));
  define_pure(library, {"native_batch_norm_backward"}, boxed(batch_norm_backward));
  define(library, {"_batch_norm_with_update"}, batch_norm_with_update);
  define(library, {"_batch_norm_with_update.out"}, batch_norm_with_update_out);
  define(library, {"batch_norm_backward"}, boxed(batch_norm_backward));
}

}  // namespace
}  // namespace ext::aten
