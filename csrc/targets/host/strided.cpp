#include "targets/host/strided.h"

#include <algorithm>
#include <cstring>

namespace ext::host {
namespace {

// Calls visit(position in the range, offset, stride, count) for each innermost row of the range.
template <class Visit>
void for_each_row(const Layout& layout, Range range, Visit visit) {
  if (const auto run = as_run(layout, range)) {
    visit(0, run->offset, run->stride, range.count);
    return;
  }
  const Dim* dims = layout.dims().data();
  const Dim inner = dims[0];
  int64_t column = range.begin % inner.size;
  int64_t coordinates[64];
  int64_t row_offset = 0;
  int64_t rest = range.begin / inner.size;
  for (size_t d = 1; d < layout.dims().size(); rest /= dims[d++].size) {
    coordinates[d] = rest % dims[d].size;
    row_offset += coordinates[d] * dims[d].stride;
  }
  for (int done = 0;; column = 0) {
    const int count = std::min<int64_t>(range.count - done, inner.size - column);
    visit(done, row_offset + column * inner.stride, inner.stride, count);
    done += count;
    if (done == range.count) {
      return;
    }
    size_t d = 1;
    for (; ++coordinates[d] == dims[d].size; coordinates[d++] = 0) {
      row_offset -= (dims[d].size - 1) * dims[d].stride;
    }
    row_offset += dims[d].stride;
  }
}

template <class Visit>
void with_unsigned(int element_size, Visit visit) {
  switch (element_size) {
    case 1:
      return visit(uint8_t());
    case 2:
      return visit(uint16_t());
    case 4:
      return visit(uint32_t());
    default:
      return visit(uint64_t());
  }
}

template <class T>
inline void copy_row(T* __restrict to, int64_t to_stride, const T* __restrict from,
                     int64_t from_stride, int count) {
  constexpr int kWorthACall = 16;
  if (count >= kWorthACall && to_stride == 1 && from_stride == 1) {
    std::memcpy(to, from, count * sizeof(T));
  } else if (count >= kWorthACall && to_stride == 1 && from_stride == 0) {
    std::fill_n(to, count, T(*from));
  } else {
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) {
      to[i * to_stride] = from[i * from_stride];
    }
  }
}

}  // namespace

void gather(std::byte* tile, const std::byte* base, int element_size, const Layout& layout,
            Range range) {
  with_unsigned(element_size, [&]<class T>(T) {
    for_each_row(layout, range, [=](int done, int64_t offset, int64_t stride, int count) {
      copy_row(reinterpret_cast<T*>(tile) + done, 1, reinterpret_cast<const T*>(base) + offset,
               stride, count);
    });
  });
}

void scatter(std::byte* base, const std::byte* tile, int element_size, const Layout& layout,
             Range range) {
  with_unsigned(element_size, [&]<class T>(T) {
    for_each_row(layout, range, [=](int done, int64_t offset, int64_t stride, int count) {
      copy_row(reinterpret_cast<T*>(base) + offset, stride, reinterpret_cast<const T*>(tile) + done,
               1, count);
    });
  });
}

void gather_offsets(int64_t* tile, int64_t base, const Layout& layout, Range range) {
  for_each_row(layout, range, [=](int done, int64_t offset, int64_t stride, int count) {
    for (int i = 0; i < count; ++i) {
      tile[done + i] = base + offset + i * stride;
    }
  });
}

void fill(std::byte* tile, const std::byte* element, int element_size, int count) {
  with_unsigned(element_size, [&]<class T>(T value) {
    std::memcpy(&value, element, sizeof(T));
    std::fill_n(reinterpret_cast<T*>(tile), count, value);
  });
}

}  // namespace ext::host
