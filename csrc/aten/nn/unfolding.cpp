#include "aten/nn/unfolding.h"

#include "aten/support/results.h"

namespace ext::aten {
namespace {

// Zeros around each plane of a tensor, so that every tap lies inside.
struct Surroundings {
  Surroundings(const at::Tensor& like, at::ScalarType type, const Slides& slides,
               at::IntArrayRef results) {
    const int64_t planes = like.dim() - std::ssize(results);
    at::DimVector sizes(like.sizes());
    for (int64_t dim = planes; dim < like.dim(); ++dim) {
      const Slide slide = slides.along(dim - planes);
      sizes[dim] = std::max(slide.padding + sizes[dim],
                            (results[dim - planes] - 1) * slide.stride + slide.extent());
    }
    const at::Tensor whole = create_result(sizes, {}, type, like.device()).zero_();
    inside = whole;
    at::DimVector strides(whole.strides());
    for (int64_t dim = planes; dim < like.dim(); ++dim) {
      const Slide slide = slides.along(dim - planes);
      inside = inside.narrow(dim, slide.padding, like.size(dim));
      sizes[dim] = slide.taps;
      strides[dim] *= slide.dilation;
      sizes.push_back(results[dim - planes]);
      strides.push_back(whole.stride(dim) * slide.stride);
    }
    taps = whole.as_strided(sizes, strides);
  }

  at::Tensor inside;
  at::Tensor taps;
};

}  // namespace

at::Tensor unfolded(const at::Tensor& input, const Slides& slides, at::IntArrayRef results) {
  const Surroundings padded(input, input.scalar_type(), slides, results);
  padded.inside.copy_(input);
  return padded.taps;
}

void fold_into(const at::Tensor& out, const at::Tensor& values, const Slides& slides,
               at::IntArrayRef results) {
  const at::ScalarType type =
      at::isReducedFloatingType(out.scalar_type()) ? at::kFloat : out.scalar_type();
  const auto [inside, taps] = Surroundings(out, type, slides, results);
  if (taps.numel() > 0) {
    const int64_t planes = out.dim() - std::ssize(results);
    at::DimVector starts(taps.strides());
    at::DimVector within(taps.dim(), 0);
    DimMask entries;
    int64_t span = 0;
    for (int64_t dim = planes; dim < taps.dim(); ++dim) {
      std::swap(starts[dim], within[dim]);
      entries.set(dim);
      span += (taps.size(dim) - 1) * within[dim];
    }
    const at::Tensor terms = values.contiguous().view(taps.sizes());
    Work work(terms);
    const Value term = work.read(terms, type);
    work.scatter({view_as(taps, taps.sizes(), starts), work.index(within), span, entries,
                  /*is_shared=*/true},
                 term, Reducer::Sum);
    work.submit();
  }
  out.copy_(inside);
}

}  // namespace ext::aten
