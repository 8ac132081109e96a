#include "targets/ir/layout.h"

#include <algorithm>
#include <cstdlib>

namespace ext {

Layout Layout::contiguous(int64_t numel) {
  Layout layout;
  layout.push({numel, 1});
  return layout;
}

Layout Layout::of(std::initializer_list<Dim> dims) {
  Layout layout;
  for (const Dim dim : dims) {
    layout.push(dim);
  }
  return layout;
}

void Layout::push(Dim dim) {
  if (dim.size == 1) {
    return;
  }
  if (!dims_.empty() && dims_.back().size * dims_.back().stride == dim.stride) {
    dims_.back().size *= dim.size;
  } else {
    dims_.push_back(dim);
  }
}

bool Layout::is_injective() const {
  if (dims_.size() == 1) {
    return dims_[0].stride != 0;
  }
  c10::SmallVector<Dim, 6> sorted(dims_.begin(), dims_.end());
  std::ranges::sort(sorted, {}, [](const Dim& dim) { return std::abs(dim.stride); });
  int64_t span = 0;
  for (const Dim& dim : sorted) {
    if (std::abs(dim.stride) <= span) {
      return false;
    }
    span += (dim.size - 1) * std::abs(dim.stride);
  }
  return true;
}

int64_t Layout::numel() const {
  int64_t count = 1;
  for (const Dim& dim : dims_) {
    count *= dim.size;
  }
  return count;
}

Reach Layout::reach() const {
  Reach reach{0, 0};
  for (const Dim& dim : dims_) {
    (dim.stride < 0 ? reach.lowest : reach.highest) += (dim.size - 1) * dim.stride;
  }
  return reach;
}

Sizes Layout::strides_in(const Sizes& shape) const {
  Sizes strides;
  const Dim* dim = dims_.begin();
  int64_t covered = 1;
  for (const int64_t size : shape) {
    strides.push_back(dim->stride * covered);
    covered *= size;
    if (covered == dim->size) {
      ++dim;
      covered = 1;
    }
  }
  return strides;
}

bool CommonShape::include(const Layout& layout) {
  int64_t position = 1;
  return std::ranges::all_of(layout.dims(),
                             [&](const Dim& dim) { return cut_at(position *= dim.size); });
}

bool CommonShape::include(const CommonShape& other) {
  return std::ranges::all_of(other.cuts_, [&](int64_t position) { return cut_at(position); });
}

Sizes CommonShape::sizes() const {
  Sizes sizes;
  int64_t previous = 1;
  for (const int64_t cut : cuts_) {
    sizes.push_back(cut / previous);
    previous = cut;
  }
  return sizes;
}

bool CommonShape::cut_at(int64_t position) {
  auto* next = std::ranges::lower_bound(cuts_, position);
  if (next != cuts_.end() && *next == position) {
    return true;
  }
  if ((next != cuts_.end() && *next % position != 0) ||
      (next != cuts_.begin() && position % next[-1] != 0)) {
    return false;
  }
  cuts_.insert(next, position);
  return true;
}

}  // namespace ext
