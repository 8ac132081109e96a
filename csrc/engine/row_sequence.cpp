#include "engine/row_sequence.h"

#include <algorithm>

#include "targets/routines.h"

namespace ext::engine {
namespace {

// Smaller arrays stay in a cache between kernels, and longer rows would not stay.
constexpr int64_t kFewestElements = 1 << 17;
constexpr int64_t kLongestRow = 1 << 17;
constexpr int64_t kFewestRows = 16;

// The bytes that an access touches for the first row, and how far on those of the next lie.
struct RowFootprint {
  Buffer* buffer;
  int64_t begin;
  int64_t end;
  int64_t step;
  bool is_store;

  bool keeps_rows_apart(const RowFootprint& other) const {
    return buffer != other.buffer || !(is_store || other.is_store) ||
           (step == other.step && std::max(end, other.end) - std::min(begin, other.begin) <= step);
  }
};

bool divides_into(const Node& node, int64_t rows) {
  const Kernel& kernel = node.kernel;
  const auto all_divide = [&](const Program& program) {
    return std::ranges::all_of(program.accesses, [&](const Access& access) {
      return split_into_rows(access.layout, rows).has_value();
    });
  };
  // Only a row's reduction adds in an order that is the same for any number of rows.
  const auto& reduction = kernel.reduction;
  return !kernel.scatter && kernel.numel % rows == 0 && all_divide(kernel.body) &&
         (!reduction ||
          (!reduction->is_scan && reduction->inner == 1 && reduction->outer % rows == 0 &&
           std::ranges::count(node.kept.dims(), 0, &Dim::stride) <= 1 &&
           all_divide(reduction->finish)));
}

}  // namespace

size_t count_row_sequence(std::span<const Node> nodes) {
  const Kernel& first = nodes[0].kernel;
  if (!first.reduction || first.numel < kFewestElements || first.reduction->length > kLongestRow ||
      first.reduction->outer < kFewestRows) {
    return 1;
  }
  const int64_t rows = first.reduction->outer;
  c10::SmallVector<RowFootprint, 16> seen;
  c10::SmallVector<Buffer*, 2> temporaries;
  size_t count = 0;
  for (; count < nodes.size() && divides_into(nodes[count], rows); ++count) {
    bool shares_an_array = count == 0;
    for (const Footprint& whole : nodes[count].footprints()) {
      const Access& access = *whole.access;
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() checks
      const auto [row, stride] = split_into_rows(access.layout, rows).value();
      const int size = size_of(access.dtype);
      const RowFootprint own{whole.buffer, (access.offset + row.reach().lowest) * size,
                             (access.offset + row.reach().highest + access.span + 1) * size,
                             stride * size, whole.is_store};
      shares_an_array |= std::ranges::count(seen, own.buffer, &RowFootprint::buffer) > 0;
      seen.push_back(own);
      // All of a sequence's temporaries exist at once.
      if (own.is_store && own.buffer->is_dead() && !own.buffer->has_memory() && row.numel() > 1 &&
          std::ranges::count(temporaries, own.buffer) == 0) {
        temporaries.push_back(own.buffer);
      }
      if (temporaries.size() > 1 || !std::ranges::all_of(seen, [&](const RowFootprint& other) {
            return own.keeps_rows_apart(other);
          })) {
        return std::max<size_t>(count, 1);
      }
    }
    if (!shares_an_array) {
      break;
    }
  }
  return std::max<size_t>(count, 1);
}

}  // namespace ext::engine
