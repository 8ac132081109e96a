// The interpreter: 32 threads that step together wherever they are at the same instruction.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "machine/kernel.h"
#include "status.h"

namespace sim {

class Block;

class Warp {
 public:
  explicit Warp(Block& block);

  // Becomes the warp of the current block that begins with `first_thread`.
  void start(uint32_t first_thread);

  // Runs until every lane has exited or is at a barrier.
  void run();

  Mask at_barrier() const { return at_barrier_; }
  void leave_barrier();
  const Instruction& next_instruction(int lane) const { return kernel_.code[counters_[lane]]; }

  Lanes& operator[](Slot slot) { return registers_[slot]; }
  Block& block() const { return block_; }
  uint32_t thread(int lane) const { return first_thread_ + lane; }
  uint8_t* local_memory(int lane) { return local_memory_.data() + lane * kernel_.local_bytes; }

  // Ends the launch with a report that names the kernel and the thread.
  [[noreturn]] void fault(const Instruction& instruction, int lane, Status status,
                          std::string_view what) const;

 private:
  void run_lowest_path(Mask runnable);
  void run_path(uint32_t counter, Mask active, uint32_t rejoin);
  Mask taking_branch(const Instruction& branch, Mask active) const;
  Mask ready_for_collective(const Instruction& collective, Mask arrived) const;
  void note_branch(uint32_t counter, Mask taking);
  void suspend(Mask lanes, uint32_t counter);

  Block& block_;
  const Kernel& kernel_;
  std::vector<Lanes> registers_;
  std::vector<uint8_t> local_memory_;
  uint32_t first_thread_ = 0;

  std::array<uint32_t, kWarpSize> counters_ = {};  // Stale for the lanes of the running path.
  std::array<uint64_t, kWarpSize> steps_ = {};     // The backward branches that each has taken.
  Mask live_ = 0;
  Mask at_barrier_ = 0;
  Mask at_collective_ = 0;
};

}  // namespace sim
