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

  // The usual cases, for all lanes at once: valid loads of parameters, and valid accesses that lie
  // close together in one allocation. Declines anything else.
  bool locate_together(const Lanes& addresses, Mask active, Locations& locations) {
    uint64_t lowest = ~uint64_t{0};
    uint64_t highest = 0;
    uint64_t all_bits = 0;
    for_each_lane(active, [&](int lane) {
      lowest = std::min(lowest, addresses[lane]);
      highest = std::max(highest, addresses[lane]);
      all_bits |= addresses[lane];
    });
    if (highest - lowest > kCloseBytes || (all_bits & (bytes_ - 1)) != 0) {
      return false;
    }
    const uint64_t span = highest - lowest + bytes_;
    select(first_lane(active), lowest);

    uint8_t* storage = nullptr;
    if (space_ == Space::Parameter && access_ == Access::Load &&
        address_ + span <= launch_.parameters.size()) {
      storage = launch_.parameters.data() + address_;
    } else if (space_ == Space::Global && find_allocation(span) && is_reachable()) {
      storage = allocation_->storage(address_, span);
      for (const int lane : LanesOf{active}) {
        note_sector(addresses[lane]);
      }
    } else {
      return false;
    }
    for_each_lane(active,
                  [&](int lane) { locations[lane] = storage + (addresses[lane] - lowest); });
    return true;
  }

  uint8_t* locate(int lane, uint64_t address) {
    select(lane, address);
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
  static constexpr uint64_t kCloseBytes = 64 * 1024;

  void select(int lane, uint64_t address) {
    lane_ = lane;
    space_ = instruction_.space == Space::Generic ? space_of(address) : instruction_.space;
    address_ = window_start(space_) == 0 ? address : address % kWindowBytes;
  }

  uint8_t* within(uint8_t* storage, uint64_t size) const {
    if (address_ + bytes_ > size) {
      fail(Status::IllegalAddress, "out-of-bounds");
    }
    return storage + address_;
  }

  uint8_t* in_global_memory() {
    if (!find_allocation(bytes_)) {
      fail(Status::IllegalAddress, "out-of-bounds", launch_.memory.describe(address_));
    }
    if (!is_reachable()) {
      fail(Status::IllegalAddress, "cross-device", launch_.memory.describe(address_));
    }
    note_sector(address_);
    return allocation_->storage(address_, bytes_);
  }

  bool find_allocation(uint64_t bytes) {
    if (allocation_ == nullptr || !allocation_->contains(address_, bytes)) {
      allocation_ = launch_.memory.find(address_).get();
    }
    return allocation_ != nullptr && allocation_->contains(address_, bytes);
  }

  bool is_reachable() const {
    return allocation_->owner() == kHost || allocation_->owner() == launch_.device;
  }

  // An aligned access lies in one sector.
  void note_sector(uint64_t address) { sectors_[global_lanes_++] = address / kSectorBytes; }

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
  Lanes addresses = warp[instruction.slots[0]];
  for (uint64_t& address : addresses) {
    address += instruction.immediate;
  }
  Locations locations;
  if (!request.locate_together(addresses, active, locations)) {
    for (const int lane : LanesOf{active}) {
      locations[lane] = request.locate(lane, addresses[lane]);
    }
  }
  request.count_traffic();
  return locations;
}

}  // namespace sim
