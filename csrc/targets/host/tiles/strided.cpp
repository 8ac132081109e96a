#include "targets/host/tiles/strided.h"

#include <algorithm>
#include <cstring>

#include "targets/host/tiles/transposing.h"

// They only move bits, so the loader may pick the widest whatever PyTorch's setting.
// It picks before ThreadSanitizer's calls are bound, which crashes.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define EXT_FOR_EACH_WIDTH [[gnu::flatten, gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define EXT_FOR_EACH_WIDTH
#endif

namespace ext::host {
namespace {

template <class T>
inline void copy_row(T* __restrict to, int64_t to_stride, const T* __restrict from,
                     int64_t from_stride, int count) {
  constexpr int kWorthAVector = 8;
  if (count >= kWorthAVector && to_stride == 1 && from_stride == 1) {
    std::memcpy(to, from, count * sizeof(T));
  } else if (count >= kWorthAVector && to_stride == 1 && from_stride == 0) {
    std::fill_n(to, count, T(*from));
  } else if (count >= kWorthAVector && to_stride == 1 && from_stride == 2) {
    for (int i = 0; i < count; ++i) {
      to[i] = from[2 * i];
    }
  } else {
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) {
      to[i * to_stride] = from[i * from_stride];
    }
  }
}

// Whether the range is several whole rows whose columns are contiguous.
bool lies_by_columns(const Layout& layout, Range range) {
  const auto& dims = layout.dims();
  if (dims.size() < 2 || dims[1].stride != 1 || dims[0].stride < kBlock ||
      range.count < 4 * dims[0].size) {
    return false;
  }
  const auto [row, column] = divide(range.begin, dims[0].size);
  const auto [rows, rest] = divide(range.count, dims[0].size);
  return column == 0 && rest == 0 && divide(row, dims[1].size).second + rows <= dims[1].size;
}

}  // namespace

EXT_FOR_EACH_WIDTH void gather(std::byte* tile, const std::byte* base, int element_size,
                               const Layout& layout, Range range) {
  if (lies_by_columns(layout, range)) {
    const auto [width, stride] = layout.dims()[0];
    transpose({tile, width, base + offset_of(layout, range.begin) * element_size, stride,
               static_cast<int>(range.count / width), static_cast<int>(width)},
              element_size);
    return;
  }
  with_type_of_size(element_size, [&]<class T>(T) {
    for_each_row(layout, range, [=](int done, int64_t offset, int64_t stride, int count) {
      copy_row(reinterpret_cast<T*>(tile) + done, 1, reinterpret_cast<const T*>(base) + offset,
               stride, count);
    });
  });
}

EXT_FOR_EACH_WIDTH void scatter(std::byte* base, const std::byte* tile, int element_size,
                                const Layout& layout, Range range) {
  if (lies_by_columns(layout, range) && layout.is_injective()) {
    const auto [width, stride] = layout.dims()[0];
    transpose({base + offset_of(layout, range.begin) * element_size, stride, tile, width,
               static_cast<int>(width), static_cast<int>(range.count / width)},
              element_size);
    return;
  }
  with_type_of_size(element_size, [&]<class T>(T) {
    for_each_row(layout, range, [=](int done, int64_t offset, int64_t stride, int count) {
      copy_row(reinterpret_cast<T*>(base) + offset, stride, reinterpret_cast<const T*>(tile) + done,
               1, count);
    });
  });
}

EXT_FOR_EACH_WIDTH void copy_rows(const RowCopy& copy, int64_t first_row, int64_t end_row) {
  with_type_of_size(copy.element_size, [&]<class T>(T) {
    const int length = copy.sizes[0];
    const std::array strides{copy.to_strides[0], copy.from_strides[0], copy.to_strides[1],
                             copy.from_strides[1]};
    while (first_row < end_row) {
      auto* to = reinterpret_cast<T*>(copy.to);
      const auto* from = reinterpret_cast<const T*>(copy.from);
      int64_t rest = first_row;
      for (size_t dim = 1; dim < copy.sizes.size(); ++dim) {
        const auto [outside, coordinate] = divide(rest, copy.sizes[dim]);
        to += coordinate * copy.to_strides[dim];
        from += coordinate * copy.from_strides[dim];
        rest = outside;
      }
      const int64_t rows =
          std::min(end_row - first_row, copy.sizes[1] - divide(first_row, copy.sizes[1]).second);
      for (int64_t row = 0; row < rows; ++row) {
        copy_row(to + row * strides[2], strides[0], from + row * strides[3], strides[1], length);
      }
      first_row += rows;
    }
  });
}

void gather_displaced(std::byte* tile, const std::byte* base, int element_size,
                      const Access& access, Range range, const int64_t* displacements) {
  with_type_of_size(element_size, [&]<class T>(T) {
    for_each_row(
        access.layout, range,
        [=, span = access.span, ahead_until = is_far_flung(access) ? range.count - kLookAhead : 0](
            int done, int64_t offset, int64_t stride, int count) {
          const T* from = reinterpret_cast<const T*>(base) + offset;
#pragma GCC unroll 4
          for (int i = done; i < done + count; ++i, from += stride) {
            if (i < ahead_until) {
              __builtin_prefetch(from + displacements[i + kLookAhead]);
            }
            reinterpret_cast<T*>(tile)[i] =
                is_within(displacements[i], span) ? from[displacements[i]] : T();
          }
        });
  });
}

EXT_FOR_EACH_WIDTH void gather_offsets(int64_t* tile, int64_t base, const Layout& layout,
                                       Range range) {
  for_each_row(layout, range, [=](int done, int64_t offset, int64_t stride, int count) {
    for (int i = 0; i < count; ++i) {
      tile[done + i] = base + offset + i * stride;
    }
  });
}

EXT_FOR_EACH_WIDTH void fill(std::byte* tile, const std::byte* element, int element_size,
                             int count) {
  with_type_of_size(element_size, [&]<class T>(T value) {
    std::memcpy(&value, element, sizeof(T));
    std::fill_n(reinterpret_cast<T*>(tile), count, value);
  });
}

}  // namespace ext::host
