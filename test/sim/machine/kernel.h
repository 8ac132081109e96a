// A kernel in the form that warps execute: decoded, with its calls inlined.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "machine/lanes.h"
#include "ptx/syntax.h"

namespace sim {

class Warp;
struct Instruction;
using ptx::Space;

// The index of a register. Literals and special registers have slots too, so that an instruction
// has only one kind of operand.
using Slot = uint32_t;

// Executes an instruction in the active lanes.
using Handler = void (*)(Warp& warp, const Instruction& instruction, Mask active);

enum class Flow : uint8_t {
  Next,          // Calls `execute`.
  Collective,    // Calls `execute` once the lanes named by `members` have all arrived.
  Jump,          // Goes to `immediate`.
  BranchIf,      // Goes to `immediate` where slots[0] is true.
  BranchUnless,  // Goes to `immediate` where slots[0] is false.
  Barrier,       // Waits for the whole block.
  Exit,
};

struct Instruction {
  Handler execute = nullptr;
  Handler inner = nullptr;  // What an `execute` that only wraps another handler calls.
  int64_t immediate = 0;    // A branch's target, an address's offset or a rounding mode.
  std::array<Slot, 5> slots = {};
  Slot members = 0;
  uint32_t line = 0;
  Flow flow = Flow::Next;
  Space space = Space::Generic;
  uint8_t elements = 1;    // Of a vector access.
  bool is_strong = false;  // An access that is atomic or volatile.
};

struct Extent {
  uint64_t offset;
  uint64_t bytes;
};

// Where a warp is in its launch.
struct Position {
  Dim3 grid_size;
  Dim3 block_size;
  Dim3 block;
  Dim3 first_thread;
};

using SpecialRegister = void (*)(const Position&, Lanes& values);

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  Slot slot_count = 0;
  std::vector<std::pair<Slot, uint64_t>> constants;
  std::vector<std::pair<Slot, SpecialRegister>> special_registers;
  std::vector<Extent> parameters;
  std::vector<Extent> shared_variables;
  uint64_t parameter_bytes = 0;
  uint64_t shared_bytes = 0;
  uint64_t local_bytes = 0;
  uint64_t max_threads = kMaxBlockThreads;
};

}  // namespace sim
