// Convolutions: the target's routine where it has one, and else a gather and a matrix product.
#include <ATen/core/Tensor.h>
#include <ATen/native/ConvUtils.h>

#include "aten/linalg/products.h"
#include "aten/nn/taps.h"
#include "aten/support/define_boxed.h"
#include "aten/support/halves.h"
#include "aten/support/routines.h"
#include "aten/support/shapes.h"
#include "aten/support/work.h"

namespace ext::aten {
namespace {

using at::IntArrayRef;

// A convolution makes `narrow` from `wide`, and a transposed one `wide` from `narrow`. Either way
// the weight is [narrow's channels, wide's channels in a group, taps...].
class ByProducts {
 public:
  ByProducts(const at::Tensor& wide, const at::Tensor& narrow, const at::Tensor& weight,
             const Convolution::Options& options)
      : wide_(wide),
        narrow_(narrow),
        weight_(weight),
        groups_(options.groups),
        taps_(axes_for(options)) {}

  void write_narrow() const { narrow_.copy_(filters().matmul(columns()).view(narrow_.sizes())); }
  void write_wide() const { taps_.spread(wide_, filters().mT().matmul(grouped_narrow())); }
  void write_weight(const at::Tensor& out) const {
    // The batch joins the dimension that the product sums over.
    const auto joined = [](const at::Tensor& batch) {
      return batch.permute({1, 2, 0, 3}).flatten(2);
    };
    out.copy_(joined(grouped_narrow()).bmm(joined(columns()).mT()).view(out.sizes()));
  }

 private:
  std::vector<Axis> axes_for(const Convolution::Options& options) const {
    std::vector<Axis> axes;
    for (int64_t dim = 2; dim < wide_.dim(); ++dim) {
      const Slide slide{weight_.size(dim), options.stride[dim - 2], options.padding[dim - 2],
                        options.dilation[dim - 2]};
      axes.push_back(slide.axis(wide_.size(dim), narrow_.size(dim), wide_));
    }
    return axes;
  }
  at::Tensor filters() const { return weight_.reshape({groups_, weight_.size(0) / groups_, -1}); }
  at::Tensor grouped_narrow() const {
    return narrow_.reshape({narrow_.size(0), groups_, narrow_.size(1) / groups_, -1});
  }
  at::Tensor columns() const {
    const at::Tensor values = taps_.read(wide_);
    return values.view({wide_.size(0), groups_, -1, values.size(2)});
  }

  const at::Tensor& wide_;
  const at::Tensor& narrow_;
  const at::Tensor& weight_;
  int64_t groups_;
  Taps taps_;
};

Convolution::Options options_of(IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                                bool transposed, IntArrayRef output_padding, int64_t groups) {
  return {Sizes(stride),         Sizes(padding), Sizes(dilation),
          Sizes(output_padding), groups,         transposed};
}

Array array_of(const at::Tensor& tensor) {
  return tensor.defined() ? Array{memory_of(tensor), Sizes(tensor.sizes()), Sizes(tensor.strides())}
                          : Array{};
}

bool has_routine_for(const at::Tensor& input) {
  return target().convolves() && input.is_floating_point();
}

// With one tap, a product reads and writes the arrays where they lie. It needs large planes to be
// the quicker.
bool is_a_matrix_product(const at::Tensor& out, const at::Tensor& weight,
                         const Convolution::Options& options) {
  constexpr int64_t kLargePlane = 128;
  return (out.scalar_type() == at::kFloat || out.scalar_type() == at::kDouble) &&
         !options.is_transposed && options.groups == 1 && std::ranges::max(options.padding) == 0 &&
         std::ranges::max(weight.sizes().slice(2)) == 1 &&
         c10::multiply_integers(out.sizes().slice(2)) >= kLargePlane;
}

void multiply_channels(const at::Tensor& out, at::Tensor input, const at::Tensor& weight,
                       IntArrayRef stride) {
  for (int64_t dim = 2; dim < input.dim(); ++dim) {
    input = input.slice(dim, 0, std::nullopt, stride[dim - 2]);
  }
  multiply_matrices(out.flatten(2), weight.flatten(1).expand({out.size(0), -1, -1}),
                    input.flatten(2), 1, 0);
}

at::TensorOptions options_for_results(const at::Tensor& input, const at::Tensor& weight) {
  // In three dimensions, only oneDNN keeps channels last on CPU, and it lacks these dtypes.
  if (input.dim() == 5 && (input.scalar_type() == at::kDouble || !input.is_floating_point())) {
    return input.options();
  }
  const at::MemoryFormat format = input.suggest_memory_format();
  return input.options().memory_format(
      format == at::MemoryFormat::Contiguous ? weight.suggest_memory_format() : format);
}

void convolution(Outputs& outputs, const at::Tensor& input, const at::Tensor& weight,
                 const std::optional<at::Tensor>& bias, IntArrayRef stride, IntArrayRef padding,
                 IntArrayRef dilation, bool transposed, IntArrayRef output_padding,
                 int64_t groups) {
  check_dtype("convolution", Dtypes::NoBool, input.scalar_type());
  for (const at::Tensor& parameter : {weight, bias.value_or(weight)}) {
    TORCH_CHECK(input.dtype() == parameter.dtype(), "Input type (", input.scalar_type(), ") and ",
                parameter.is_same(weight) ? "weight" : "bias", " type (", parameter.scalar_type(),
                ") should be the same");
  }
  const std::vector<int64_t> sizes =
      transposed
          ? at::native::conv_input_size(input.sizes(), weight.sizes(), padding, output_padding,
                                        stride, dilation, groups)
          : at::native::conv_output_size(input.sizes(), weight.sizes(), padding, stride, dilation);
  TORCH_CHECK(std::ranges::min(sizes) > 0, "A convolution's output of sizes ", IntArrayRef(sizes),
              " is too small");
  for (size_t axis = 0; transposed && axis < stride.size(); ++axis) {
    TORCH_CHECK(output_padding[axis] < std::max(stride[axis], dilation[axis]),
                "output padding must be smaller than either stride or dilation");
  }
  const at::Tensor& out = outputs.prepare(0, sizes, {}, options_for_results(input, weight));
  const Convolution::Options options =
      options_of(stride, padding, dilation, transposed, output_padding, groups);
  if (is_a_matrix_product(out, weight, options)) {
    multiply_channels(out, input, weight, stride);
    if (bias) {
      out.add_(along(*bias, 1, out.dim()));
    }
    return;
  }
  if (has_routine_for(input)) {
    run({Convolution{to_dtype(input.scalar_type()), options, array_of(input), array_of(weight),
                     array_of(bias.value_or(at::Tensor())), array_of(out)}},
        out);
    return;
  }
  // Half types round once, after the bias and the overlapping taps are added.
  update_in_float(out, [&](const at::Tensor& sums) {
    const at::Tensor source = input.to(sums.scalar_type());
    const at::Tensor filters = weight.to(sums.scalar_type());
    transposed ? ByProducts(sums, source, filters, options).write_wide()
               : ByProducts(source, sums, filters, options).write_narrow();
    if (bias) {
      sums.add_(along(*bias, 1, sums.dim()));
    }
  });
}

void convolution_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& input,
                          const at::Tensor& weight, IntArrayRef stride, IntArrayRef padding,
                          IntArrayRef dilation, bool transposed, IntArrayRef output_padding,
                          int64_t groups, std::array<bool, 3> wanted) {
  for (const int index : {0, 1}) {
    if (wanted[index]) {
      outputs.prepare(index, (index == 0 ? input : weight).sizes(), {},
                      options_for_results(input, weight));
    }
  }
  if (wanted[2]) {
    at::DimVector per_channel(gradient.dim(), 1);
    per_channel[1] = gradient.size(1);
    outputs[2] = gradient.sum_to_size(per_channel).reshape(-1).clone();
  }
  const Convolution::Options options =
      options_of(stride, padding, dilation, transposed, output_padding, groups);
  if (has_routine_for(input)) {
    run({Convolution{to_dtype(input.scalar_type()),
                     options,
                     array_of(input),
                     array_of(weight),
                     {},
                     array_of(gradient),
                     Convolution::Gradients{array_of(outputs[0]), array_of(outputs[1])}}},
        input);
    return;
  }
  if (wanted[0]) {
    transposed ? ByProducts(gradient, outputs[0], weight, options).write_narrow()
               : ByProducts(outputs[0], gradient, weight, options).write_wide();
  }
  if (wanted[1]) {
    ByProducts(transposed ? gradient : input, transposed ? input : gradient, weight, options)
        .write_weight(outputs[1]);
  }
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define_boxed(library, {"convolution_overrideable"}, convolution);
  define_boxed(library, {"convolution_backward_overrideable"}, convolution_backward);
}

}  // namespace
}  // namespace ext::aten
