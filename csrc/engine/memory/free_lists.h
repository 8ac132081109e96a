// The segments that a pool has from its target, and which pieces of them are free.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

namespace ext::engine {

// A piece serves only requests of its segment's bin. So work on one stream is all that a free piece
// may still be used by, and small blocks that live long hold no large segment.
struct Bin {
  int stream;
  bool is_small;

  auto operator<=>(const Bin&) const = default;
};

struct Piece {
  struct Rank {
    Bin bin;
    size_t capacity;
    uintptr_t among_equals;

    auto operator<=>(const Rank&) const = default;
  };
  using Ranking = std::map<Rank, Piece*>;

  // With the node that it needs to be free, so that releasing it takes no memory.
  static std::unique_ptr<Piece> create(Bin bin);

  bool is_free() const { return node.empty(); }
  bool is_segment() const { return before == nullptr && after == nullptr; }

  Bin bin;
  std::byte* memory = nullptr;
  size_t capacity = 0;
  // Its neighbours in the segment. No two of them are both free.
  Piece* before = nullptr;
  Piece* after = nullptr;
  Ranking::node_type node;  // while it is taken
  Ranking::iterator place;  // while it is free
};

// Owns the free pieces. Without splitting, every piece is a whole segment.
class FreeLists {
 public:
  explicit FreeLists(bool splits) : splits_(splits) {}

  bool splits() const { return splits_; }
  Bin bin_for(size_t size, int stream) const;
  // The smallest segment that is worth obtaining for a size, and the one that would be best.
  static size_t least_segment(size_t size);
  size_t best_segment(size_t size, size_t reserved) const;

  // The piece that fits best, cut to the size. Null if there is none.
  Piece* take(Bin bin, size_t size);
  Piece* take_from_any_bin(size_t size);
  void put(Piece* piece) noexcept;
  // Null if no segment is free as a whole.
  Piece* free_segment() const;
  void forget(Piece* segment);

 private:
  Piece* cut(Piece* piece, size_t size);
  static void absorb_next(Piece* piece);

  const bool splits_;
  Piece::Ranking free_;
  uintptr_t countdown_ = UINTPTR_MAX;
};

}  // namespace ext::engine
