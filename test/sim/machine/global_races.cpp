#include "machine/global_races.h"

#include <bit>
#include <span>

namespace sim {

void GlobalRaces::Page::refine(int new_shift) {
  std::vector<History> finer(kPageBytes >> new_shift);
  for (size_t index = 0; !histories.empty() && index < finer.size(); ++index) {
    finer[index] = histories[index >> (shift - new_shift)];
  }
  histories = std::move(finer);
  shift = new_shift;
}

std::optional<GlobalRaces::Conflict> GlobalRaces::record(Use use, Visit visit, uint64_t address,
                                                         uint64_t bytes) {
  if (last_page_ == nullptr || address / kPageBytes != last_number_) {
    last_number_ = address / kPageBytes;
    last_page_ = &pages_[last_number_];
  }
  Page& page = *last_page_;
  if (const int shift = std::countr_zero(bytes); page.histories.empty() || shift < page.shift) {
    page.refine(shift);
  }
  for (History& history :
       std::span(page.histories).subspan(address % kPageBytes >> page.shift, bytes >> page.shift)) {
    if (use != Use::Rewrite && races(history.write, visit)) {
      return Conflict{true, history.write};
    }
    if (use == Use::Read) {
      remember(history.reads, visit);
      continue;
    }
    for (const Visit& read : history.reads) {
      if (races(read, visit)) {
        return Conflict{false, read};
      }
    }
    history.write = visit;
  }
  return std::nullopt;
}

bool GlobalRaces::races(Visit earlier, Visit visit) const {
  return !ordering_.is_before(earlier, visit.thread) && !(earlier.is_strong && visit.is_strong);
}

// The farther away a reader is, the less can put it in order, and the better a witness it is.
void GlobalRaces::remember(Visits& reads, Visit visit) const {
  const auto distance = [&](Visit read) {
    return ordering_.is_before(read, visit.thread)              ? 0
           : !ordering_.is_of_this_block(read)                  ? 3
           : !Ordering::in_same_warp(read.thread, visit.thread) ? 2
                                                                : 1;
  };
  auto& [latest, other] = reads;
  if (distance(latest) > distance(other)) {
    other = latest;
  }
  latest = visit;
}

}  // namespace sim
