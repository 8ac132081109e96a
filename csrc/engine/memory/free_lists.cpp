#include "engine/memory/free_lists.h"

#include <algorithm>
#include <utility>

#include "targets/ir/layout.h"

namespace ext::engine {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kLargestSmall = kMiB;

size_t in_huge_pages(size_t bytes) { return round_up(bytes, 2 * kMiB); }

}  // namespace

std::unique_ptr<Piece> Piece::create(Bin bin) {
  auto piece = std::make_unique<Piece>();
  Ranking alone{{{}, piece.get()}};
  piece->bin = bin;
  piece->node = alone.extract(alone.begin());
  return piece;
}

Bin FreeLists::bin_for(size_t size, int stream) const {
  return {stream, splits_ && size <= kLargestSmall};
}

size_t FreeLists::least_segment(size_t size) {
  return size < 8 * kMiB ? size : in_huge_pages(size);
}

// Segments grow with the pool, so that a program whose tensors grow seldom needs another.
size_t FreeLists::best_segment(size_t size, size_t reserved) const {
  if (!splits_) {
    return least_segment(size);
  }
  return in_huge_pages(size <= kLargestSmall
                           ? std::clamp(reserved / 64, 2 * kMiB, 16 * kMiB)
                           : std::max(size, std::clamp(reserved / 16, 20 * kMiB, 256 * kMiB)));
}

Piece* FreeLists::take(Bin bin, size_t size) {
  const auto fit = free_.lower_bound({bin, size, 0});
  if (fit == free_.end() || fit->first.bin != bin ||
      (!splits_ && fit->first.capacity > least_segment(size) + size / 4)) {
    return nullptr;
  }
  return cut(fit->second, size);
}

Piece* FreeLists::take_from_any_bin(size_t size) {
  const auto fit =
      std::ranges::find_if(free_, [&](const auto& entry) { return entry.first.capacity >= size; });
  return fit == free_.end() ? nullptr : cut(fit->second, size);
}

void FreeLists::put(Piece* piece) noexcept {
  if (Piece* after = piece->after; after != nullptr && after->is_free()) {
    free_.erase(after->place);
    absorb_next(piece);
  }
  if (Piece* before = piece->before; before != nullptr && before->is_free()) {
    before->node = free_.extract(before->place);
    absorb_next(piece = before);
  }
  // By address, each turn of a loop is laid out as the last one was. Of whole segments, the one
  // used last is the likeliest to be in a CPU cache still.
  piece->node.key() = {piece->bin, piece->capacity,
                       splits_ ? reinterpret_cast<uintptr_t>(piece->memory) : countdown_--};
  piece->place = free_.insert(std::exchange(piece->node, {})).position;
}

Piece* FreeLists::free_segment() const {
  const auto found =
      std::ranges::find_if(free_, [](const auto& entry) { return entry.second->is_segment(); });
  return found == free_.end() ? nullptr : found->second;
}

void FreeLists::forget(Piece* segment) {
  free_.erase(segment->place);
  delete segment;
}

// A rest that no request of the bin could use stays with the piece.
Piece* FreeLists::cut(Piece* piece, size_t size) {
  const bool has_rest =
      splits_ && piece->capacity - size > (piece->bin.is_small ? 0 : kLargestSmall);
  Piece* rest = has_rest ? Piece::create(piece->bin).release() : nullptr;
  piece->node = free_.extract(piece->place);
  if (rest != nullptr) {
    rest->memory = piece->memory + size;
    rest->capacity = std::exchange(piece->capacity, size) - size;
    rest->before = piece;
    rest->after = std::exchange(piece->after, rest);
    if (rest->after != nullptr) {
      rest->after->before = rest;
    }
    put(rest);
  }
  return piece;
}

void FreeLists::absorb_next(Piece* piece) {
  const std::unique_ptr<Piece> next(piece->after);
  piece->capacity += next->capacity;
  piece->after = next->after;
  if (piece->after != nullptr) {
    piece->after->before = piece;
  }
}

}  // namespace ext::engine
