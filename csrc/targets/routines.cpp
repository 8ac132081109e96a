#include "targets/routines.h"

namespace ext {

std::optional<std::pair<Layout, int64_t>> split_into_rows(const Layout& layout, int64_t rows) {
  if (layout.dims().empty() || layout.dims().back().size % rows != 0) {
    return std::nullopt;
  }
  Layout row;
  for (size_t dim = 0; dim + 1 < layout.dims().size(); ++dim) {
    row.push(layout.dims()[dim]);
  }
  const auto [size, stride] = layout.dims().back();
  row.push({size / rows, stride});
  return std::pair(row, size / rows * stride);
}

}  // namespace ext
