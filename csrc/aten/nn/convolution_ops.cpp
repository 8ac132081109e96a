// Convolutions and their gradients.
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/native/ConvUtils.h>

#include "aten/nn/unfolding.h"
#include "aten/support/boxed.h"
#include "aten/support/shapes.h"
#include "aten/support/work.h"

namespace ext::aten {
namespace {

using at::IntArrayRef;

// In three dimensions only oneDNN keeps channels last, and CPU takes it for some dtypes and sizes.
bool cpu_takes_onednn(const at::Tensor& input, const at::Tensor& weight, bool transposed,
                      int64_t groups) {
  const auto on_cpu = [](const at::Tensor& tensor) {
    return at::Tensor(
        at::detail::empty_strided_cpu(tensor.sizes(), {0, 0, 0, 0, 0}, tensor.scalar_type()));
  };
  // With a stride, the choice does not depend on the number of threads; and any weight fits.
  const std::array<c10::SymInt, 3> stride{2, 2, 2};
  const std::array<c10::SymInt, 3> dilation{1, 1, 1};
  const std::array<c10::SymInt, 3> none{0, 0, 0};
  const at::native::ConvBackend backend = at::native::select_conv_backend(
      on_cpu(input), on_cpu(weight), {}, stride, weight.sym_sizes().slice(2), dilation, transposed,
      none, groups, {});
  return backend == at::native::ConvBackend::Mkldnn ||
         backend == at::native::ConvBackend::MkldnnTranspose;
}

at::MemoryFormat format_of_results(const at::Tensor& input, const at::Tensor& weight,
                                   bool transposed, int64_t groups) {
  at::MemoryFormat format = input.suggest_memory_format();
  format = format == at::MemoryFormat::Contiguous ? weight.suggest_memory_format() : format;
  const bool is_lost = format == at::MemoryFormat::ChannelsLast3d &&
                       !cpu_takes_onednn(input, weight, transposed, groups);
  return is_lost ? at::MemoryFormat::Contiguous : format;
}

// A convolution makes `narrow` from `wide`, and a transposed one `wide` from `narrow`.
struct Convolving {
  IntArrayRef stride;
  IntArrayRef padding;
  IntArrayRef dilation;
  int64_t groups;
  at::MemoryFormat format;

  Slide slide(const at::Tensor& weight, int64_t dim) const {
    return {weight.size(dim), stride[dim - 2], padding[dim - 2], dilation[dim - 2]};
  }

  // The result is dense in `format`. Half types round once, after the bias.
  void write(Convolution::Result result, const at::Tensor& wide, const at::Tensor& narrow,
             const at::Tensor& weight, const std::optional<at::Tensor>& bias = {}) const {
    using enum Convolution::Result;
    const at::Tensor& out = result == Narrow ? narrow : result == Wide ? wide : weight;
    if (wide.numel() == 0) {  // a transposed convolution's output can be empty
      out.zero_();
      return;
    }
    const auto dense = [&](const at::Tensor& tensor) {
      return tensor.resolve_neg().contiguous(format);
    };
    const at::Tensor first = dense(result == Wide ? narrow : wide);
    const at::Tensor second = dense(result == Weight ? narrow : weight);
    Convolution kind{result,         format != at::MemoryFormat::Contiguous,
                     wide.size(0),   groups,
                     weight.size(1), weight.size(0) / groups};
    for (int64_t dim = 2; dim < wide.dim(); ++dim) {
      const auto [taps, step, margin, spacing] = slide(weight, dim);
      kind.axes[kind.axes.size() + dim - wide.dim()] = {wide.size(dim), narrow.size(dim), taps,
                                                        step,           margin,           spacing};
    }
    kind.allows_tf32 =
        at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::CONV) ==
        at::Float32Precision::TF32;
    Work work(out);
    work.add_dense(view_as(first, first.sizes(), {}));
    work.add_dense(view_as(second, second.sizes(), {}));
    work.become(kind);
    const Value sums = work.sums();
    work.submit(out, bias ? sums + widen(work.read(along(*bias, 1, out.dim()))) : sums);
  }

  // Integers have no kernel of their own: their taps are gathered and multiplied as matrices.
  void write_integers(bool transposed, const at::Tensor& wide, const at::Tensor& narrow,
                      const at::Tensor& weight) const {
    const Slides slides{weight.sizes().slice(2), stride, padding, dilation};
    const IntArrayRef results = narrow.sizes().slice(2);
    const at::Tensor filters = weight.reshape({groups, weight.size(0) / groups, -1});
    if (transposed) {
      fold_into(wide,
                filters.mT().matmul(narrow.reshape({narrow.size(0), groups, filters.size(1), -1})),
                slides, results);
    } else {
      const at::Tensor taps =
          unfolded(wide, slides, results).reshape({wide.size(0), groups, filters.size(2), -1});
      narrow.copy_(filters.matmul(taps).view(narrow.sizes()));
    }
  }
};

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
  TORCH_CHECK(std::ranges::min(sizes) >= (transposed ? 0 : 1), "A convolution's output of sizes ",
              IntArrayRef(sizes), " is too small");
  for (size_t axis = 0; transposed && axis < stride.size(); ++axis) {
    TORCH_CHECK(output_padding[axis] < std::max(stride[axis], dilation[axis]),
                "output padding must be smaller than either stride or dilation");
  }
  const Convolving convolving{stride, padding, dilation, groups,
                              format_of_results(input, weight, transposed, groups)};
  const at::Tensor& out =
      outputs.prepare(0, sizes, {}, input.options().memory_format(convolving.format));
  if (out.numel() == 0) {
    return;
  }
  const at::Tensor& wide = transposed ? out : input;
  const at::Tensor& narrow = transposed ? input : out;
  if (input.is_floating_point()) {
    convolving.write(transposed ? Convolution::Result::Wide : Convolution::Result::Narrow, wide,
                     narrow, weight, bias);
    return;
  }
  convolving.write_integers(transposed, wide, narrow, weight);
  if (bias) {
    out.add_(along(*bias, 1, out.dim()));
  }
}

void convolution_backward(Outputs& outputs, const at::Tensor& gradient, const at::Tensor& input,
                          const at::Tensor& weight, IntArrayRef stride, IntArrayRef padding,
                          IntArrayRef dilation, bool transposed, IntArrayRef /*output_padding*/,
                          int64_t groups, std::array<bool, 3> wanted) {
  using enum Convolution::Result;
  check_dtype("convolution_backward", Dtypes::Floating, input.scalar_type());
  TORCH_CHECK(gradient.dtype() == input.dtype() && weight.dtype() == input.dtype(),
              "A convolution's input (", input.scalar_type(), "), weight (", weight.scalar_type(),
              ") and gradient (", gradient.scalar_type(), ") should have the same type");
  const at::Tensor& wide = transposed ? gradient : input;
  const at::Tensor& narrow = transposed ? input : gradient;
  TORCH_CHECK(gradient.dim() == input.dim() && gradient.size(0) == input.size(0) &&
                  narrow.size(1) == weight.size(0) && wide.size(1) == weight.size(1) * groups,
              "A convolution of sizes ", input.sizes(), " with a weight of ", weight.sizes(),
              " cannot have a gradient of sizes ", gradient.sizes());
  const Convolving convolving{stride, padding, dilation, groups,
                              format_of_results(input, weight, transposed, groups)};
  const at::TensorOptions options = input.options().memory_format(convolving.format);
  const at::Tensor dense = gradient.contiguous(convolving.format);
  if (wanted[2]) {
    at::DimVector per_channel(gradient.dim(), 1);
    per_channel[1] = gradient.size(1);
    outputs[2] = dense.sum_to_size(per_channel).reshape(-1).clone();
  }
  if (wanted[1]) {
    convolving.write(Weight, transposed ? dense : input, transposed ? input : dense,
                     outputs.prepare(1, weight.sizes(), {}, options));
  }
  // Last, so that what follows can be its epilogue.
  if (wanted[0]) {
    const at::Tensor& out = outputs.prepare(0, input.sizes(), {}, options);
    transposed ? convolving.write(Narrow, dense, out, weight)
               : convolving.write(Wide, out, dense, weight);
  }
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  define(library, {"convolution_overrideable"}, boxed(convolution));
  define(library, {"convolution_backward_overrideable"}, boxed(convolution_backward));
}

}  // namespace
}  // namespace ext::aten
