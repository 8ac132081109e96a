// One launch: a program over an iteration, and optionally a reduction, scan or scatter of one of
// its values.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "math/reducers.h"
#include "targets/ir/program.h"

namespace ext {

enum class Reducer : uint8_t { EXT_SCAN_REDUCERS(EXT_ENUMERATOR) };

std::string_view name_of(Reducer reducer);

// An iteration as three dimensions, of which the middle one is combined. The order in which a
// target combines values may depend on these three sizes and on nothing else.
struct Slabs {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

// One of the values that a reduction combines.
struct Fold {
  Reducer reducer;
  bool indexed;   // whether `finish` reads its ReducedIndex
  ValueId value;  // in the kernel's body
};

struct Reduction : Slabs {
  static constexpr int kMaxFolds = 4;

  c10::SmallVector<Fold, kMaxFolds> folds;  // a scan has one

  // A scan has a result for each position: that of the length up to there. Among equal values, it
  // takes the index of the last.
  bool is_scan;
  Program finish;  // runs over the results and stores them

  int64_t results() const { return outer * inner * (is_scan ? length : 1); }
};

// Combines a value into the element of an access, displaced by another value; outside the span it
// does nothing. Only positions that differ in the middle dimension alone can meet at one element,
// and they take effect in order.
struct Scatter : Slabs {
  std::optional<Reducer> reducer;  // none: the value replaces the element
  ValueId value;
  ValueId displacement;
  uint16_t slot;   // in the body's accesses
  bool is_shared;  // the displacement varies only along the middle dimension
};

struct Kernel {
  int64_t numel = 0;  // never 0 in a launch
  Program body;
  std::optional<Reduction> reduction;
  std::optional<Scatter> scatter;  // never with a reduction
};

// What a kernel is launched on.
struct Bindings {
  c10::SmallVector<std::byte*, 8> memory;  // by Access::buffer
  uint32_t* fault = nullptr;               // pinned; what Raise writes to
  std::byte* scratch = nullptr;            // as much as the target asked for
  bool wide_indices = false;               // whether a position or an offset needs 64 bits
  // Empty outside a row sequence; see there. By Access::buffer, and 0 for an array that is whole.
  c10::SmallVector<int64_t, 8> local_row_bytes;

  int64_t row_bytes(const Access& access) const {
    return local_row_bytes.empty() || access.buffer == Access::kNoBuffer
               ? 0
               : local_row_bytes[access.buffer];
  }

  std::byte* address(const Access& access) const {
    return memory[access.buffer] + access.offset * size_of(access.dtype);
  }
};

struct BoundKernel {
  const Kernel* kernel;
  Bindings bindings;
};

// What one launch runs: a kernel, or the steps of a row sequence.
using PlannedKernel = std::span<const BoundKernel>;

}  // namespace ext
