// What a generated loop does, and how it is called. It holds no size, stride or number, so one
// piece of code serves every shape.
#pragma once

#include <vector>

#include "targets/ir/kinds.h"

namespace ext::host {

// How a port's elements lie along a row.
enum class Pattern : uint8_t {
  Dense,
  Prefetched,  // dense, and asked for ahead
  Streamed,    // dense, and written around the caches. Whole turns of the loop begin aligned.
  Uniform,
  Strided,
  Either,  // dense where `step` is all ones, and a block of equal elements where it is 0
  Folded,  // a Store combines a row's values into one, in the order of ReduceLoops
};

struct PortSpec {
  Pattern pattern;
  Reducer reducer = Reducer::Sum;  // of Folded
};

struct LoopSpec {
  // A Load, Index, Gather or Store has a port as its slot. Stores and Raises come last.
  std::vector<Instruction> code;
  std::vector<PortSpec> ports;
  // The positions in a turn. What is left of a row takes narrower turns.
  int width = 1;
  bool has_one_turn = false;  // in every row, as in a fold of fewer values than it has lanes
};

// In bytes; for an Index, in its own units.
struct Port {
  int64_t start;
  int64_t row_step;
  int64_t step;
  int64_t span;  // of a Gather, in elements
};

// Runs `rows` rows of `count` positions, and prefetches `ahead` positions further on.
using LoopCode = void (*)(const Port* ports, int64_t rows, int64_t count, int64_t ahead,
                          const uint64_t* constants, int64_t* faults);

// Whether a loop can compute it. `from` is the last operand's dtype.
bool has_instructions(Op op, DType dtype, DType from);

}  // namespace ext::host
