#include "machine/access.h"

#include <algorithm>
#include <cstring>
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
    } else if (space_ == Space::Global && find_allocation(span) && is_reachable() &&
               !is_discarded()) {
      storage = allocation_->storage(address_, span);
      for (const int lane : LanesOf{active}) {
        lane_ = lane;
        address_ = addresses[lane];
        note_global_access();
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
    if (global_lanes_ == 0 || space_ == Space::Constant) {
      return;
    }
    Counters& counters = warp_.block().counters;
    Traffic& traffic = access_ == Access::Load    ? counters.global_loads
                       : access_ == Access::Store ? counters.global_stores
                                                  : counters.global_atomics;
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
    note_global_access();
    uint8_t* storage = allocation_->storage(address_, bytes_);
    if (!is_discarded()) {
      return storage;
    }
    uint8_t* copy = warp_.block().discarded[lane_].data();
    std::memcpy(copy, storage, bytes_);
    return copy;
  }

  // What a dry kernel would tell the host is an error in data that was never computed.
  bool is_discarded() const {
    return launch_.is_dry && access_ != Access::Load &&
           (launch_.is_sampled() || allocation_->owner() == kHost);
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

  std::array<uint8_t, kMaxAccessBytes> bytes_stored_by(int lane) const {
    std::array<uint8_t, kMaxAccessBytes> bytes = {};
    const uint64_t size = bytes_ / instruction_.elements;
    for (int element = 0; element < instruction_.elements; ++element) {
      std::memcpy(&bytes[element * size], &warp_[instruction_.slots[1 + element]][lane], size);
    }
    return bytes;
  }

  // The lanes of this very store have not reached the memory yet.
  bool is_rewrite() const {
    const auto bytes = bytes_stored_by(lane_);
    const Lanes& bases = warp_[instruction_.slots[0]];
    for (const int other : LanesOf{located_ & ~lane_bit(lane_)}) {
      if (bases[other] == bases[lane_]) {
        return bytes_stored_by(other) == bytes;
      }
    }
    return std::memcmp(allocation_->storage(address_, bytes_), bytes.data(), bytes_) == 0;
  }

  void note_global_access() {
    // An aligned access lies in one sector.
    sectors_[global_lanes_++] = address_ / kSectorBytes;
    if (!launch_.finds_races) {
      return;
    }
    Block& block = warp_.block();
    const Visit visit = block.ordering.visit_by(warp_.thread(lane_), instruction_.is_strong);
    using enum GlobalRaces::Use;
    located_ |= lane_bit(lane_);
    auto race =
        block.global_races.record(access_ == Access::Load ? Read : Write, visit, address_, bytes_);
    if (race && access_ == Access::Store && is_rewrite()) {
      race = block.global_races.record(Rewrite, visit, address_, bytes_);
    }
    if (race) {
      const bool is_near = block.ordering.is_of_this_block(race->visit);
      fail(Status::LaunchFailed, "race in a",
           text(launch_.memory.describe(address_), ", with no ", is_near ? "barrier" : "fence",
                " since the ", race->is_write ? "store" : "load", " by thread ",
                uint64_t{race->visit.thread}, is_near ? "" : " of another block"));
    }
    if (instruction_.is_strong) {
      block.ordering.note_strong(access_);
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
    if (const auto race = block.shared_races.record(access_, warp_.thread(lane_), offset, bytes_)) {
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
  Mask located_ = 0;  // Of those in global memory.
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
