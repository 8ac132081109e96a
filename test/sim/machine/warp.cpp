#include "machine/warp.h"

#include <algorithm>
#include <string>

#include "machine/block.h"
#include "text.h"

namespace sim {
namespace {

constexpr uint32_t kNowhere = ~uint32_t{0};

std::string triple(const Dim3& point) {
  return text("(", point[0], ",", point[1], ",", point[2], ")");
}

Lanes broadcast(uint64_t value) {
  Lanes lanes;
  lanes.fill(value);
  return lanes;
}

}  // namespace

Warp::Warp(Block& block)
    : block_(block),
      kernel_(block.launch.kernel),
      registers_(kernel_.slot_count, broadcast(kPoisonWord)),
      local_memory_(kernel_.local_bytes * kWarpSize) {
  for (const auto& [slot, value] : kernel_.constants) {
    registers_[slot].fill(value);
  }
}

void Warp::start(uint32_t first_thread) {
  const uint32_t lanes = std::min<uint32_t>(block_.threads - first_thread, kWarpSize);
  first_thread_ = first_thread;
  live_ = kAllLanes >> (kWarpSize - lanes);
  at_barrier_ = at_collective_ = 0;
  counters_.fill(0);
  steps_.fill(0);
  std::fill(local_memory_.begin(), local_memory_.end(), kPoisonByte);

  const Launch& launch = block_.launch;
  const Position position{launch.grid_size, launch.block_size, block_.index,
                          coordinates(first_thread, launch.block_size)};
  for (const auto& [slot, fill] : kernel_.special_registers) {
    fill(position, registers_[slot]);
  }
}

void Warp::run() {
  while (const Mask runnable = live_ & ~at_barrier_ & ~at_collective_) {
    run_lowest_path(runnable);
  }
  if (at_collective_ != 0) {
    const int lane = first_lane(at_collective_);
    fault(next_instruction(lane), lane, Status::LaunchFailed,
          "divergent warp: lanes named in the mask never reach the instruction");
  }
}

void Warp::leave_barrier() {
  for (const int lane : LanesOf{at_barrier_}) {
    ++counters_[lane];
  }
  at_barrier_ = 0;
}

void Warp::fault(const Instruction& instruction, int lane, Status status,
                 std::string_view what) const {
  const Dim3 thread_index = coordinates(thread(lane), block_.launch.block_size);
  throw Fault(status, text("kernel ", kernel_.name, ": ", what, "; block ", triple(block_.index),
                           ", thread ", triple(thread_index), ", PTX line ", instruction.line));
}

// Running whichever lanes are furthest behind makes those that diverged meet again.
void Warp::run_lowest_path(Mask runnable) {
  uint32_t lowest = kNowhere;
  for_each_lane(runnable, [&](int lane) { lowest = std::min(lowest, counters_[lane]); });
  Mask active = 0;
  for_each_lane(runnable, [&](int lane) { active |= Mask{counters_[lane] == lowest} << lane; });
  uint32_t rejoin = kNowhere;
  for (const int lane : LanesOf{runnable & ~active}) {
    rejoin = std::min(rejoin, counters_[lane]);
  }
  run_path(lowest, active, rejoin);
}

// Runs lanes together until they split, wait, exit, or get to where others are, at `rejoin`.
void Warp::run_path(uint32_t counter, Mask active, uint32_t rejoin) {
  const Instruction* code = kernel_.code.data();
  while (counter < rejoin) {
    const Instruction& instruction = code[counter];
    switch (instruction.flow) {
      case Flow::Next:
        instruction.execute(*this, instruction, active);
        ++counter;
        break;
      case Flow::Jump:
        note_branch(counter, active);
        counter = instruction.immediate;
        break;
      case Flow::BranchIf:
      case Flow::BranchUnless: {
        const Mask taking = taking_branch(instruction, active);
        note_branch(counter, taking);
        if (taking != 0 && taking != active) {
          suspend(taking, instruction.immediate);
          suspend(active & ~taking, counter + 1);
          return;
        }
        counter = taking != 0 ? instruction.immediate : counter + 1;
        break;
      }
      case Flow::Collective: {
        for (const int lane : LanesOf{at_collective_}) {
          active |= counters_[lane] == counter ? lane_bit(lane) : 0;
        }
        const Mask ready = ready_for_collective(instruction, active);
        suspend(active & ~ready, counter);
        at_collective_ = (at_collective_ | active) & ~ready;
        if (ready == 0) {
          return;
        }
        active = ready;
        instruction.execute(*this, instruction, active);
        ++counter;
        break;
      }
      case Flow::Barrier:
        suspend(active, counter);
        at_barrier_ |= active;
        return;
      case Flow::Exit:
        live_ &= ~active;
        at_collective_ = 0;  // Exited lanes are not waited for, so those waiting try again.
        return;
    }
  }
  suspend(active, counter);
}

Mask Warp::taking_branch(const Instruction& branch, Mask active) const {
  const Lanes& predicate = registers_[branch.slots[0]];
  Mask is_true = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    is_true |= static_cast<Mask>(predicate[lane] & 1) << lane;
  }
  return active & (branch.flow == Flow::BranchIf ? is_true : ~is_true);
}

Mask Warp::ready_for_collective(const Instruction& collective, Mask arrived) const {
  Mask ready = 0;
  for (const int lane : LanesOf{arrived}) {
    const Mask members = registers_[collective.members][lane];
    if ((members & lane_bit(lane)) == 0) {
      fault(collective, lane, Status::IllegalInstruction,
            text("the mask ", hex(members), " leaves out the lane that uses it"));
    }
    if ((members & live_ & ~arrived) == 0) {
      ready |= lane_bit(lane);
    }
  }
  return ready;
}

void Warp::note_branch(uint32_t counter, Mask taking) {
  const Instruction& branch = kernel_.code[counter];
  if (branch.immediate > counter) {
    return;
  }
  Launch& launch = block_.launch;
  uint64_t most = 0;
  for (const int lane : LanesOf{taking}) {
    most = std::max(most, ++steps_[lane]);
  }
  launch.profile.steps = std::max(launch.profile.steps, most);
  if (launch.is_dry && most >= kMostDrySteps) {
    fault(branch, first_lane(taking), Status::LaunchTimeout, "a loop goes on");
  }
}

void Warp::suspend(Mask lanes, uint32_t counter) {
  for_each_lane(lanes, [&](int lane) { counters_[lane] = counter; });
}

}  // namespace sim
