#include "targets/cuda/compile/sources.h"

#include <c10/util/StringUtil.h>

#include "targets/ir/landing.h"

namespace ext::cuda {

Source source_of(const Kernel& kernel, const Convolution& convolution) {
  const DType dtype = kernel.arrays[0].access.dtype;
  const bool folds = convolution.result == Convolution::Result::Wide;
  return step_source("convolve", folds ? "fold" : "unfold",
                     c10::str("WindowArguments<", name_of(dtype), ", ",
                              name_of(folds ? compute_dtype(dtype) : dtype), ">"));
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
