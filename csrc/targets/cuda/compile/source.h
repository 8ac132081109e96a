// Turns the programs of a job into CUDA C++.
#pragma once

#include <algorithm>
#include <string>

#include "targets/cuda/compile/variant.h"

namespace ext::cuda {

// C++ has no empty arrays.
inline size_t slots(size_t count) { return std::max<size_t>(count, 1); }

struct Source {
  std::string entry_point;
  std::string text;
  bool takes_spare_shared_memory = false;
};

// Of maps, reductions, scans and scatters.
Source generate_source(const Job& job);

// For the kernels that device/ has whole: `step` is a function in the file of that kind, and takes
// a struct of this name.
Source step_source(std::string_view kind, std::string_view step, const std::string& arguments,
                   bool wide_indices = true);

}  // namespace ext::cuda
