// Everything besides the code of its programs that shapes a kernel's source. Sizes, strides,
// addresses and constants are arguments.
#pragma once

#include <bitset>

#include "targets/ir/kernel.h"

namespace ext::cuda {

// The same for every reduction, because the order of its additions depends on it.
constexpr int kReduceWidth = 4;

inline bool reduces_rows(const Folding& reduction) { return reduction.slabs.inner == 1; }

// The dimensions in which all of a program's accesses have strides; at least one.
Sizes shape_of(const Program& program, int64_t numel);

// Roughly how many machine instructions it becomes.
int code_size(const Instruction& instruction);
int code_size(const Program& program);
// The compiler's time grows with the code, so a program above this size is compiled only once: not
// for each lane of each path. The steps of a sequence share the allowance.
constexpr int kLightCode = 160;
bool is_heavy(const Program& program, size_t steps = 1);

// How a map with transposed inputs is cut into the tiles of device/turn.cuh.
struct Turning {
  int across = 0;         // the dimension along which they are contiguous; 0 without any
  int first_shift = 0;    // log2 of a tile's side along the innermost
  std::bitset<64> slots;  // of their loads

  bool turns(size_t slot) const { return slot < slots.size() && slots[slot]; }
};

struct Variant {
  int width;     // the elements in a thread's run
  int max_rank;  // the dimensions that its arguments have room for
  bool wide_indices;
  bool is_heavy;  // of the body
  Turning turning;
};

// `steps`: of the job that the kernel is part of.
Variant variant_for(const Kernel& kernel, const Bindings& bindings, size_t steps = 1);

}  // namespace ext::cuda
