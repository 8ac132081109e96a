// The windows along one axis of a Sliding kernel, as lists of terms.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "targets/host/simd/sliding_kernels.h"
#include "targets/ir/kernel.h"

namespace ext::host {

template <class T>
class AxisTerms {
 public:
  AxisTerms(const BoundKernel& bound, const Sliding& sliding, int axis) {
    const Convolution::Axis& shape = sliding.axes[axis];
    const bool spreads = sliding.result == Sliding::Result::Spread;
    sources = spreads ? shape.narrow : shape.wide;
    results = spreads ? shape.wide : shape.narrow;
    // A counting sort. Until it is done, each start stands one place further on.
    starts_.resize(results + 2);
    for_each_tap(bound, shape, axis, [&](int64_t narrow, int64_t wide, T) {
      ++starts_[(spreads ? wide : narrow) + 2];
    });
    most_terms = std::ranges::max(starts_);
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    terms_.resize(starts_.back());
    for_each_tap(bound, shape, axis, [&](int64_t narrow, int64_t wide, T weight) {
      terms_[starts_[(spreads ? wide : narrow) + 1]++] = {
          spreads ? narrow : wide,
          spreads || sliding.result == Sliding::Result::Sum ? weight : static_cast<T>(wide)};
    });
  }

  std::span<const Term<T>> of(int64_t first, int64_t count = 1) const {
    return {terms_.data() + starts_[first], terms_.data() + starts_[first + count]};
  }
  TermLists<T> lists(int64_t first, int count, int64_t length) const {
    return {terms_.data(), starts_.data() + first, count, length, length};
  }

  int64_t sources;
  int64_t results;
  int64_t most_terms;  // in a window

 private:
  template <class Visit>
  static void for_each_tap(const BoundKernel& bound, const Convolution::Axis& shape, int axis,
                           Visit visit) {
    const auto table = [&](int array) {
      return bound.kernel->arrays[array].exists() ? bound.address_of(array) : nullptr;
    };
    const auto* bounds = reinterpret_cast<const int64_t*>(table(Sliding::bounds_of(axis)));
    const auto* weights = reinterpret_cast<const T*>(table(Sliding::weights_of(axis)));
    for (int64_t narrow = 0; narrow < shape.narrow; ++narrow) {
      const int64_t taps =
          bounds != nullptr ? bounds[shape.narrow + narrow] - bounds[narrow] : shape.taps;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t wide = bounds != nullptr
                                 ? std::clamp<int64_t>(bounds[narrow] + tap, 0, shape.wide - 1)
                                 : narrow * shape.stride + tap * shape.dilation - shape.padding;
        if (wide >= 0 && wide < shape.wide) {
          visit(narrow, wide, weights != nullptr ? weights[narrow * shape.taps + tap] : T(1));
        }
      }
    }
  }

  std::vector<Term<T>> terms_;
  std::vector<int64_t> starts_;
};

}  // namespace ext::host
