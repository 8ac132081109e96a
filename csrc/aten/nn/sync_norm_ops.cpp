// The steps of SyncBatchNorm, between which it exchanges statistics. CPU has none of them, so they
// follow torch.cuda: statistics are float for half types.
#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

#include "aten/support/boxed.h"
#include "aten/support/meta.h"
#include "aten/support/shapes.h"

namespace ext::aten {
namespace {

// A batch, whose tensors are read in the dtype of its statistics.
class Channels {
 public:
  explicit Channels(const at::Tensor& input)
      : input_(input), type_(at::toOpMathType(input.scalar_type())) {
    check_dtype("batch_norm", Dtypes::Floating, input.scalar_type());
    TORCH_CHECK(input.dim() >= 2, "Batch norm needs a dimension of channels, but got sizes ",
                input.sizes());
    for (int64_t dim = 2; dim < input.dim(); ++dim) {
      others_.push_back(dim);
    }
  }

  at::Tensor widened(const at::Tensor& tensor) const { return tensor.to(type_); }
  // A number for each channel, to broadcast against the batch.
  at::Tensor spread(const at::Tensor& vector) const {
    TORCH_CHECK(vector.dim() == 1 && vector.size(0) == input_.size(1), "A norm over ",
                input_.size(1), " channels cannot have a parameter of sizes ", vector.sizes());
    return along(widened(vector), 1, input_.dim());
  }
  at::Tensor centred(const at::Tensor& mean) const { return widened(input_) - spread(mean); }
  at::Tensor scale(const at::Tensor& inverse_deviation,
                   const std::optional<at::Tensor>& weight) const {
    return weight ? spread(inverse_deviation) * spread(*weight) : spread(inverse_deviation);
  }
  at::Tensor total(const at::Tensor& terms) const { return terms.sum(others_); }
  at::Tensor average(const at::Tensor& terms) const { return terms.mean(others_); }

 private:
  const at::Tensor& input_;
  at::ScalarType type_;
  at::DimVector others_{0};
};

void local_statistics(Outputs& outputs, const at::Tensor& input, double epsilon) {
  const Channels channels(input);
  outputs[0] = channels.average(channels.widened(input));
  outputs[1] = (channels.average(channels.centred(outputs[0]).square()) + epsilon).rsqrt();
}

// The statistics have a row for each process.
void joint_statistics(Outputs& outputs, const at::Tensor& input, const at::Tensor& means,
                      const at::Tensor& inverse_deviations,
                      const std::optional<at::Tensor>& running_mean,
                      const std::optional<at::Tensor>& running_variance, double momentum,
                      double epsilon, const at::Tensor& counts) {
  const Channels channels(input);
  const at::Tensor weights = channels.widened(counts).unsqueeze(1);
  const at::Tensor count = weights.sum();
  const at::Tensor mean = (channels.widened(means) * weights).sum(0) / count;
  const at::Tensor variances = channels.widened(inverse_deviations).pow(-2) - epsilon;
  const at::Tensor squares = ((variances + (means - mean).square()) * weights).sum(0);
  const auto update = [&](const std::optional<at::Tensor>& running, const at::Tensor& latest) {
    if (running) {
      running->copy_(channels.widened(*running) * (1 - momentum) + latest * momentum);
    }
  };
  update(running_mean, mean);
  update(running_variance, squares / (count - 1));
  outputs[0] = mean;
  outputs[1] = (squares / count + epsilon).rsqrt();
}

void normalise_batch(Outputs& outputs, const at::Tensor& input,
                     const std::optional<at::Tensor>& weight, const std::optional<at::Tensor>& bias,
                     const at::Tensor& mean, const at::Tensor& inverse_deviation,
                     double /*epsilon*/) {
  const Channels channels(input);
  const at::Tensor scale = channels.scale(inverse_deviation, weight);
  const at::Tensor scaled = channels.centred(mean) * scale;
  prepare_like(outputs, input, input.sizes())
      .copy_(bias ? scaled + channels.spread(*bias) : scaled);
}

// Two sums for the input's gradient, then the weight's and the bias's.
std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor> gradient_sums(
    const at::Tensor& gradient, const at::Tensor& input, const at::Tensor& mean,
    const at::Tensor& inverse_deviation, const std::optional<at::Tensor>& weight, bool for_input,
    bool for_weight, bool for_bias) {
  const Channels channels(input);
  const at::Tensor plain = channels.total(channels.widened(gradient));
  const at::Tensor centred = channels.total(channels.widened(gradient) * channels.centred(mean));
  const at::ScalarType type = (weight && weight->defined() ? *weight : plain).scalar_type();
  const at::Tensor none;
  return {for_input ? plain : none, for_input ? centred : none,
          for_weight ? (centred * inverse_deviation).to(type) : none,
          for_bias ? plain.clone().to(type) : none};
}

void batch_gradient(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& input,
                    const at::Tensor& mean, const at::Tensor& inverse_deviation,
                    const std::optional<at::Tensor>& weight, const at::Tensor& plain_sum,
                    const at::Tensor& centred_sum, const at::Tensor& counts) {
  const Channels channels(input);
  const at::Tensor count = channels.widened(counts.sum());
  const at::Tensor shift = channels.spread(plain_sum / count);
  const at::Tensor stretch = channels.spread(centred_sum / count * inverse_deviation.square());
  const at::Tensor scale = channels.scale(inverse_deviation, weight);
  prepare_like(outputs, input, input.sizes())
      .copy_((channels.widened(gradient) - shift - channels.centred(mean) * stretch) * scale);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"batch_norm_stats"}, boxed(local_statistics));
  define(library, {"batch_norm_gather_stats_with_counts"}, boxed(joint_statistics));
  define(library, {"batch_norm_elemt", "", "batch_norm_elemt.out"}, boxed(normalise_batch));
  define(library, {"batch_norm_backward_reduce"}, gradient_sums);
  define(library, {"batch_norm_backward_elemt"}, boxed(batch_gradient));
}

}  // namespace
}  // namespace ext::aten
