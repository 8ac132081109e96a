// Divides a program between generated loops and the interpreter.
//
// Most programs become one loop. A step without instructions, such as an exponential, keeps its
// precompiled loop, and the generated ones before and after it meet it in tiles.
#pragma once

#include <c10/util/ArrayRef.h>

#include <vector>

#include "targets/ir/program.h"

namespace ext::host {

struct Division {
  static constexpr int kInterpreted = -1;

  // A loop's instructions follow one another. Loads, and values that last, are repeated in each
  // loop that needs them. Slots keep their meaning.
  Program program;
  std::vector<int> loop_of;  // by value
  c10::SmallVector<ValueId, 4> results;
  // Whether the last loop makes all results, and finds each run of the wanted length in one row.
  bool can_fold = false;
};

// `results` are read afterwards, or folded in runs of `fold_length` unless that is 0.
Division divide_program(const Program& program, c10::ArrayRef<ValueId> results,
                        int64_t fold_length);

}  // namespace ext::host
