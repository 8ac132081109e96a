// The grid and the argument words of one launch, laid out as the structs in device/ expect.
#pragma once

#include <algorithm>
#include <bit>

#include "targets/cuda/compile/source.h"
#include "targets/cuda/device/steps.cuh"

namespace ext::cuda {

// A reduction splits its units only until it has about this many blocks. It is not taken from the
// GPU at hand, so that all GPUs add in the same order.
constexpr int64_t kBlocksToFill = 1024;
// So many blocks keep a GPU busy, three on each multiprocessor of a large one. With as many rows, a
// reduction splits none.
constexpr int64_t kFewestBlocks = 396;

// Scratch for reductions that split; each stream has its own.
struct ReduceScratch {
  static constexpr size_t kTicketBytes = kBlocksToFill * sizeof(uint32_t);
  static constexpr size_t kPartBytes =
      kBlocksToFill * 32 * 4 * 32;  // blocks, teams, outputs, bytes

  uint64_t tickets = 0;
  uint64_t parts = 0;
};

struct Launch {
  int64_t blocks_x = 1;
  int64_t blocks_y = 1;
  c10::SmallVector<uint64_t, 128> words;
  int64_t shared_bytes = 0;  // besides the kernel's own variables

  // Integers, enumerators and pointers.
  void add(auto... arguments) { words.append({uint64_t(arguments)...}); }
  // One that the device's code shares, and that has only words.
  template <class Struct>
  void add_struct(const Struct& arguments) {
    const auto all = std::bit_cast<std::array<uint64_t, sizeof(Struct) / 8>>(arguments);
    words.append(all.begin(), all.end());
  }
};

// A Divisor of device/space.cuh.
void write_divisor(c10::SmallVectorImpl<uint64_t>& words, uint64_t size, bool wide_indices);

// One launch of a scatter's kernel; see device/scatter.cuh.
struct ScatterPass {
  ScatterStep step;
  Slabs threads;
  int64_t length;
  ScatterTables tables;
};

Launch map_launch(const Kernel& kernel, const Variant& variant, const Bindings& bindings);
Launch reduce_launch(const Kernel& kernel, const Folding& reduction, const Variant& variant,
                     const Bindings& bindings, const ReduceScratch& scratch);

// How the blocks share a sequence's rows.
struct RowDivision {
  int64_t rows_at_a_time = 1;
  int64_t blocks;

  explicit RowDivision(const Job& sequence);
};

// `room`: the most that Launch::shared_bytes may be.
Launch sequence_launch(const Job& sequence, int64_t room);

Launch scatter_launch(const Kernel& kernel, const ScatterPass& pass, const Variant& variant,
                      const Bindings& bindings);

}  // namespace ext::cuda
