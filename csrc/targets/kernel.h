// One launch: a program over an iteration, and optionally a reduction of one of its values.
#pragma once

#include <cstddef>
#include <optional>

#include "math/reducers.h"
#include "targets/program.h"

namespace ext {

enum class Reducer : uint8_t { EXT_REDUCERS(EXT_ENUMERATOR) };

std::string_view name_of(Reducer reducer);

// The iteration is [outer, length, inner], and the middle dimension is reduced. The order in which
// a target combines values may depend on these three sizes and on nothing else.
struct Reduction {
  Reducer reducer;
  bool indexed;   // whether `finish` reads ReducedIndex
  ValueId value;  // in the kernel's body
  int64_t outer;
  int64_t length;
  int64_t inner;
  Program finish;  // runs over [outer, inner] and stores the results
};

struct Kernel {
  int64_t numel = 0;  // never 0 in a launch
  Program body;
  std::optional<Reduction> reduction;
};

// What a kernel is launched on.
struct Bindings {
  c10::SmallVector<std::byte*, 8> memory;  // by Access::buffer
  uint32_t* fault = nullptr;               // pinned; what Raise writes to
  bool wide_indices = false;               // whether a position or an offset needs 64 bits

  std::byte* address(const Access& access) const {
    return memory[access.buffer] + access.offset * size_of(access.dtype);
  }
};

}  // namespace ext
