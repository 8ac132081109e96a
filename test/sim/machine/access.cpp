#include "machine/access.h"

#include <algorithm>
#include <string>

#include "machine/addresses.h"
#include "machine/block.h"
#include "text.h"

namespace sim {
namespace {

const char* name_of(Access access) {
  switch (access) {
    case Access::Load:
      return "load";
    case Access::Store:
      return "store";
    default:
      return "atomic";
  }
}

const char* name_of(Space space) {
  switch (space) {
    case Space::Shared:
      return "shared";
    case Space::Local:
      return "local";
    case Space::Parameter:
      return "parameter";
    case Space::Constant:
      return "constant";
    default:
      return "global";
  }
}

// One warp-level memory instruction.
class Request {
 public:
  Request(Warp& warp, const Instruction& instruction, Access access, uint64_t bytes)
      : warp_(warp),
        launch_(warp.block().launch),
        instruction_(instruction),
        access_(access),
        bytes_(bytes) {}

  uint8_t* locate(int lane, uint64_t address) {
    lane_ = lane;
    space_ = instruction_.space == Space::Generic ? space_of(address) : instruction_.space;
    address_ = window_start(space_) == 0 ? address : address % kWindowBytes;
    if ((address_ & (bytes_ - 1)) != 0) {
      fail(Status::MisalignedAddress, "misaligned");
    }
    switch (space_) {
      case Space::Shared:
        return in_shared_memory();
      case Space::Local:
        return within(warp_.local_memory(lane), launch_.kernel.local_bytes);
      case Space::Parameter:
        if (access_ != Access::Load) {
          fail(Status::IllegalAddress, "forbidden");
        }
        return within(launch_.parameters.data(), launch_.parameters.size());
      default:
        return in_global_memory();
    }
  }

  void count_traffic() {
    if (global_lanes_ == 0 || access_ == Access::Atomic || space_ == Space::Constant) {
      return;
    }
    Counters& counters = launch_.counters;
    Traffic& traffic = access_ == Access::Load ? counters.global_loads : counters.global_stores;
    const auto end = sectors_.begin() + global_lanes_;
    if (!std::is_sorted(sectors_.begin(), end)) {
      std::sort(sectors_.begin(), end);
    }
    traffic.requests += 1;
    traffic.sectors += std::unique(sectors_.begin(), end) - sectors_.begin();
    traffic.bytes += global_lanes_ * bytes_;
  }

 private:
  uint8_t* within(uint8_t* storage, uint64_t size) const {
    if (address_ + bytes_ > size) {
      fail(Status::IllegalAddress, "out-of-bounds");
    }
    return storage + address_;
  }

  uint8_t* in_global_memory() {
    if (allocation_ == nullptr || !allocation_->contains(address_, bytes_)) {
      find_allocation();
    }
    sectors_[global_lanes_++] = address_ / kSectorBytes;  // Being aligned, it lies in one sector.
    return allocation_->storage(address_, bytes_);
  }

  void find_allocation() {
    allocation_ = launch_.memory.find(address_).get();
    if (allocation_ == nullptr || !allocation_->contains(address_, bytes_)) {
      fail(Status::IllegalAddress, "out-of-bounds", launch_.memory.describe(address_));
    }
    if (allocation_->owner() != kHost && allocation_->owner() != launch_.device) {
      fail(Status::IllegalAddress, "cross-device", launch_.memory.describe(address_));
    }
  }

  uint8_t* in_shared_memory() const {
    Block& block = warp_.block();
    const uint64_t segment = address_ / kSharedSegmentBytes;
    const uint64_t offset_in_segment = address_ % kSharedSegmentBytes;
    if (segment >= block.shared_segments.size() ||
        offset_in_segment + bytes_ > block.shared_segments[segment].bytes) {
      fail(Status::IllegalAddress, "out-of-bounds");
    }
    const uint64_t offset = block.shared_segments[segment].offset + offset_in_segment;
    if (const auto race = block.races.record(access_, warp_.thread(lane_), offset, bytes_)) {
      fail(Status::LaunchFailed, "race in a",
           text("with no barrier since the ", name_of(race->access), " by thread ", race->thread));
    }
    return block.shared_memory.data() + offset;
  }

  [[noreturn, gnu::cold]] void fail(Status status, const char* problem,
                                    const std::string& detail = "") const {
    warp_.fault(instruction_, lane_, status,
                text(problem, " ", name_of(space_), " ", name_of(access_), " of ", bytes_,
                     " bytes at ", hex(address_), detail.empty() ? "" : ", ", detail));
  }

  Warp& warp_;
  Launch& launch_;
  const Instruction& instruction_;
  const Access access_;
  const uint64_t bytes_;

  // The lane being located.
  int lane_ = 0;
  Space space_ = Space::Generic;
  uint64_t address_ = 0;

  Allocation* allocation_ = nullptr;  // The previous lane's, and most likely the next one's.
  std::array<uint64_t, kWarpSize> sectors_;
  int global_lanes_ = 0;
};

}  // namespace

Locations locate(Warp& warp, const Instruction& instruction, Mask active, Access access,
                 uint64_t bytes) {
  Request request(warp, instruction, access, bytes);
  const Lanes& bases = warp[instruction.slots[0]];
  Locations locations;
  for (const int lane : LanesOf{active}) {
    locations[lane] = request.locate(lane, bases[lane] + instruction.immediate);
  }
  request.count_traffic();
  return locations;
}

}  // namespace sim
