#include "targets/cuda/compile/sources.h"

#include <c10/util/StringUtil.h>

#include "targets/ir/landing.h"

namespace ext::cuda {

bool is_direct(const Convolution& convolution) {
  constexpr int64_t kFewPairs = 16;
  constexpr int64_t kFewTerms = 1024;
  const int64_t wide = convolution.wide_channels;
  const int64_t narrow = convolution.narrow_channels;
  return wide * narrow <= (convolution.groups > 1 ? kFewPairs : 1) &&
         std::max(wide, narrow) * volume(convolution.axes, &Convolution::Axis::taps) <= kFewTerms;
}

// No chunk of unfolded images is larger than the inputs, or than one image's.
bool has_wide_indices(const BoundKernel& bound, const Convolution& convolution) {
  using Axis = Convolution::Axis;
  constexpr double kMost = 1 << 29;
  const auto reaches_far = [](const Axis& axis) {
    return static_cast<double>(axis.narrow) * axis.stride +
               static_cast<double>(axis.taps) * axis.dilation + axis.padding >
           kMost;
  };
  const double unfolded_image = static_cast<double>(convolution.groups) *
                                convolution.wide_channels * volume(convolution.axes, &Axis::taps) *
                                volume(convolution.axes, &Axis::narrow);
  double elements = bound.kernel->numel;
  for (const Array& input : bound.kernel->arrays) {
    elements += input.access.layout.numel();
  }
  return bound.bindings.wide_indices || std::max(unfolded_image, elements) > kMost ||
         std::ranges::any_of(convolution.axes, reaches_far);
}

Source convolution_step(const BoundKernel& bound, const Convolution& convolution,
                        std::string_view step) {
  const DType dtype = bound.kernel->arrays[0].access.dtype;
  return step_source(
      "convolve", step,
      c10::str("WindowArguments<", name_of(dtype), ", ", name_of(compute_dtype(dtype)), ">"),
      has_wide_indices(bound, convolution));
}

Source source_of(const BoundKernel& bound, const Convolution& convolution) {
  static constexpr std::string_view kSteps[2][3] = {{"unfold", "fold", "unfold"},
                                                    {"find_narrow", "find_wide", "find_weight"}};
  return convolution_step(
      bound, convolution,
      kSteps[is_direct(convolution) ? 1 : 0][static_cast<int>(convolution.result)]);
}

Source source_of(const Kernel& kernel, const Sliding& sliding) {
  static constexpr std::string_view kSteps[] = {"add_up", "spread", "find_max", "find_place"};
  return step_source("slide", kSteps[static_cast<int>(sliding.result)],
                     c10::str("SlidingArguments<", name_of(kernel.arrays[0].access.dtype), ", ",
                              name_of(sum_dtype(kernel)), ">"));
}

Source source_of(const Kernel& kernel, const Bags& bags) {
  static constexpr std::string_view kSteps[] = {"sum_of", "product_of", "min_of", "max_of",
                                                "first_max_of"};
  return step_source("bags", kSteps[static_cast<int>(bags.result)],
                     c10::str("BagArguments<", name_of(kernel.arrays[0].access.dtype), ", ",
                              name_of(sum_dtype(kernel)), ">"));
}

Source source_of(const Kernel& kernel, const Attention&) {
  const DType dtype = kernel.arrays[Attention::kQueries].access.dtype;
  const Array& mask = kernel.arrays[Attention::kMask];
  return step_source(
      "attend", kernel.as<Attention>() != nullptr ? "weigh" : "differentiate",
      c10::str("AttentionArguments<", name_of(dtype), ", ", name_of(compute_dtype(dtype)), ", ",
               name_of(mask.exists() ? mask.access.dtype : dtype), ">"));
}

std::vector<Source> sources_of(const Job& job) {
  const Kernel& kernel = *job.steps[0].kernel;
  if (kernel.arrays.empty()) {
    return {generate_source(job)};
  }
  std::vector<Source> sources;
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { source_of(kernel, kind); }) {
          sources.push_back(source_of(kernel, kind));
        } else if constexpr (requires { source_of(job.steps[0], kind); }) {
          sources.push_back(source_of(job.steps[0], kind));
        }
      },
      kernel.kind);
  if (!kernel.body.code.empty()) {
    if (Landing landing(job.steps[0]); !landing.only_stores()) {
      const BoundKernel map = landing.map(nullptr);
      sources.push_back(generate_source({{&map, 1}}));
    }
  }
  return sources;
}

}  // namespace ext::cuda
