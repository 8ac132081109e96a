// Turns a kernel into CUDA C++.
#pragma once

#include <algorithm>
#include <string>

#include "targets/ir/kernel.h"

namespace ext::cuda {

// The same for every reduction, because the order of its additions depends on it.
constexpr int kReduceWidth = 4;

// C++ has no empty arrays.
inline size_t slots(size_t count) { return std::max<size_t>(count, 1); }

inline bool reduces_rows(const Reduction& reduction) { return reduction.inner == 1; }

// The dimensions in which all of a program's accesses have strides; at least one.
Sizes shape_of(const Program& program, int64_t numel);

// Everything besides the code of its programs that shapes a kernel's source. Sizes, strides,
// addresses and constants are arguments.
struct Variant {
  int width;     // the elements in a thread's run
  int max_rank;  // the dimensions that its arguments have room for
  bool wide_indices;
};

Variant variant_for(const Kernel& kernel, const Bindings& bindings);

// Equal for two kernels exactly when their sources are, and much quicker to make.
std::string source_key(PlannedKernel kernel);

struct Source {
  std::string entry_point;
  std::string text;
};

Source generate_source(PlannedKernel kernel);

// `step` is one of the kernels of device/sort.cuh.
Source sort_source(std::string_view step, DType key_type);

}  // namespace ext::cuda
