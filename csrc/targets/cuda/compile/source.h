// Turns the programs of a job into CUDA C++.
#pragma once

#include <algorithm>
#include <string>

#include "targets/ir/kernel.h"

namespace ext::cuda {

// The same for every reduction, because the order of its additions depends on it.
constexpr int kReduceWidth = 4;

// C++ has no empty arrays.
inline size_t slots(size_t count) { return std::max<size_t>(count, 1); }

inline bool reduces_rows(const Folding& reduction) { return reduction.slabs.inner == 1; }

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

struct Source {
  std::string entry_point;
  std::string text;
};

// Of maps, reductions, scans and scatters.
Source generate_source(const Job& job);

// For the kernels that device/ has whole: `step` is a function in the file of that kind, and takes
// a struct of this name.
Source step_source(std::string_view kind, std::string_view step, const std::string& arguments,
                   bool wide_indices = true);

}  // namespace ext::cuda
