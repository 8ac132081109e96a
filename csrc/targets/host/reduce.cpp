// A reduction is cut into pieces by its three sizes alone, never by the number of threads. A piece
// reduces one chunk of the length for some outputs; the chunks are then combined pairwise.
#include <algorithm>
#include <cstring>
#include <vector>

#include "targets/host/interpreter.h"
#include "targets/host/kernel_kinds.h"
#include "targets/host/parallel.h"

namespace ext::host {
namespace {

// At most this many values are added one after the other, which keeps long sums accurate.
constexpr int kFanIn = 16;
constexpr int kPieceSize = kFanIn * kTile;

class ReduceLaunch {
 public:
  ReduceLaunch(const Program& body, const Reduction& reduction, const Bindings& bindings)
      : reduction_(reduction),
        body_(body, bindings, kTile, {reduction.value}, 1),
        finish_(reduction.finish, bindings, kTile),
        loops_(tile_kernels().reduce(reduction.reducer, body.code[reduction.value].dtype)),
        element_size_(size_of(body.code[reduction.value].dtype)),
        outputs_(reduction.outer * reduction.inner) {}

  void run() {
    const bool fits_a_tile = reduction_.length * reduction_.inner <= kTile;
    if (fits_a_tile &&
        (reduction_.inner == 1 || (reduction_.length <= kFanIn && reduction_.inner < kFanIn))) {
      reduce_short_slabs();
    } else if (reduction_.inner == 1) {
      reduce_rows();
    } else {
      reduce_columns();
    }
    if (chunks_ > 1) {
      combine_chunks();
    }
  }

 private:
  struct Worker {
    explicit Worker(const ReduceLaunch& launch)
        : value(launch.reduction_.value), body(launch.body_), finish(launch.finish_) {}

    const std::byte* evaluate(int64_t begin, int count, int64_t distance_to_next) {
      body.run({begin, count}, begin + distance_to_next);
      return body.elements_of(value, count);
    }

    ValueId value;
    Interpreter body;
    Interpreter finish;
    TileOfPartials results;
    TileOfPartials pending;
  };

  template <class Visit>
  void for_each_piece(int64_t pieces, int64_t piece_size, Visit visit) {
    parallel_for(pieces, piece_size * (body_.cost() + 1), [&](int64_t begin, int64_t end) {
      Worker worker(*this);
      for (int64_t piece = begin; piece < end; ++piece) {
        visit(worker, piece);
      }
    });
  }

  // Several whole [length, inner] slabs fit in a tile.
  void reduce_short_slabs() {
    const int length = reduction_.length;
    const int inner = reduction_.inner;
    const int per_tile = kTile / (length * inner);
    const int per_piece = per_tile * std::min(length, kFanIn);
    for_each_piece(ceil_div(reduction_.outer, per_piece), per_piece * length * inner,
                   [&](Worker& worker, int64_t piece) {
                     const int64_t first = piece * per_piece;
                     const int slabs = std::min<int64_t>(per_piece, reduction_.outer - first);
                     for (int done = 0; done < slabs; done += per_tile) {
                       const int count = std::min(per_tile, slabs - done);
                       const int elements = count * length * inner;
                       const std::byte* values =
                           worker.evaluate((first + done) * length * inner, elements, elements);
                       loops_.fold(advance(partials(worker.results), done * inner), values, count,
                                   length, inner, worker.body.callers_share());
                     }
                     deliver(worker, 0, first * inner, slabs * inner);
                   });
  }

  // The reduced dimension is innermost: each tile folds to one value.
  void reduce_rows() {
    const int64_t length = reduction_.length;
    split_length(kPieceSize);
    for_each_piece(outputs_ * chunks_, std::min<int64_t>(length, kPieceSize),
                   [&](Worker& worker, int64_t piece) {
                     const int64_t row = piece / chunks_;
                     const int64_t begin = piece % chunks_ * kPieceSize;
                     const int64_t end = std::min(length, begin + kPieceSize);
                     const Partials by_tile = partials(worker.pending);
                     int tiles = 0;
                     for (int64_t at = begin; at < end; at += kTile) {
                       const int count = std::min<int64_t>(kTile, end - at);
                       const std::byte* values = worker.evaluate(row * length + at, count, count);
                       loops_.fold(advance(by_tile, tiles++), values, 1, count, 1,
                                   worker.body.callers_share());
                     }
                     const Partials result = partials(worker.results);
                     loops_.fold(result, by_tile.values, 1, tiles, 1, {{}, 0});
                     if (reduction_.indexed) {
                       const int64_t tile = result.indices[0];
                       result.indices[0] = begin + tile * kTile + by_tile.indices[tile];
                     }
                     deliver(worker, piece % chunks_, row, 1);
                   });
  }

  // The reduced dimension is not innermost: whole tiles combine element by element. A tile holds
  // a stack of several rows where they are short.
  void reduce_columns() {
    const int64_t length = reduction_.length;
    const int64_t inner = reduction_.inner;
    const int64_t strips = ceil_div(inner, kTile);
    const int stack = std::clamp<int64_t>(kTile / inner, 1, length);
    const int64_t chunk_length = stack * kFanIn * (outputs_ < kTile ? 4 : kFanIn);
    split_length(chunk_length);
    const int64_t piece_size = std::min(length, chunk_length) * std::min<int64_t>(inner, kTile);
    for_each_piece(
        reduction_.outer * chunks_ * strips, piece_size, [&](Worker& worker, int64_t piece) {
          const int64_t left = piece % strips * kTile;
          const int64_t chunk = piece / strips % chunks_;
          const int64_t slab = piece / strips / chunks_;
          const int width = std::min<int64_t>(kTile, inner - left);
          const int64_t begin = chunk * chunk_length;
          const int64_t end = std::min(length, begin + chunk_length);
          const auto rows_at = [&](int64_t row) -> int {
            return std::min<int64_t>(stack, end - row);
          };

          const Partials total = partials(worker.results);
          for (int64_t first = begin; first < end; first += kFanIn * stack) {
            const Partials subtotal = first == begin ? total : partials(worker.pending);
            for (int64_t row = first; row < std::min<int64_t>(end, first + kFanIn * stack);
                 row += stack) {
              const int count = rows_at(row) * width;
              const std::byte* values =
                  worker.evaluate((slab * length + row) * inner + left, count, stack * inner);
              if (row == first) {
                start(subtotal, values, row, count);
              } else {
                loops_.absorb(subtotal, values, row, count, worker.body.callers_share());
              }
            }
            if (first != begin) {
              loops_.merge(total, subtotal, rows_at(first) * width);
            }
          }
          unstack(total, rows_at(begin), width);
          deliver(worker, chunk, slab * inner + left, width);
        });
  }

  void start(Partials into, const std::byte* values, int64_t index, int count) const {
    std::memcpy(into.values, values, count * element_size_);
    if (reduction_.indexed) {
      std::fill_n(into.indices, count, index);
    }
  }

  // Leaves the combination of a stack's rows in its first. Indices arrive as those of the first
  // row.
  void unstack(Partials stack, int rows, int width) const {
    for (int row = 1; reduction_.indexed && row < rows; ++row) {
      std::for_each_n(stack.indices + row * width, width, [row](int64_t& index) { index += row; });
    }
    for (; rows > 1; rows -= rows / 2) {
      loops_.merge(stack, advance(stack, (rows - rows / 2) * width), rows / 2 * width);
    }
  }

  void split_length(int64_t chunk_length) {
    chunks_ = ceil_div(reduction_.length, chunk_length);
    if (chunks_ > 1) {
      // A block more, because `finish` reads whole blocks.
      chunk_values_.resize((chunks_ * outputs_ + kBlock) * element_size_);
      chunk_indices_.resize(reduction_.indexed ? chunks_ * outputs_ + kBlock : 0);
    }
  }

  void deliver(Worker& worker, int64_t chunk, int64_t first_output, int count) {
    const Partials results = partials(worker.results);
    if (chunks_ == 1) {
      worker.finish.run({first_output, count}, results);
      return;
    }
    const Partials saved = chunk_partials(chunk, first_output);
    std::memcpy(saved.values, results.values, count * element_size_);
    if (reduction_.indexed) {
      std::copy_n(results.indices, count, saved.indices);
    }
  }

  void combine_chunks() {
    parallel_for(ceil_div(outputs_, kTile), chunks_ * kTile, [&](int64_t begin, int64_t end) {
      Interpreter finish(finish_);
      for (int64_t first = begin * kTile; first < std::min(outputs_, end * kTile); first += kTile) {
        const int count = std::min<int64_t>(kTile, outputs_ - first);
        for (int64_t gap = 1; gap < chunks_; gap *= 2) {
          for (int64_t chunk = 0; chunk + gap < chunks_; chunk += 2 * gap) {
            loops_.merge(chunk_partials(chunk, first), chunk_partials(chunk + gap, first), count);
          }
        }
        finish.run({first, count}, chunk_partials(0, first));
      }
    });
  }

  Partials partials(TileOfPartials& tile) const {
    return {tile.values, reduction_.indexed ? tile.indices : nullptr};
  }

  Partials chunk_partials(int64_t chunk, int64_t output) {
    return advance({chunk_values_.data(), chunk_indices_.data()}, chunk * outputs_ + output);
  }

  Partials advance(Partials from, int64_t count) const {
    return {from.values + count * element_size_,
            reduction_.indexed ? from.indices + count : nullptr};
  }

  const Reduction& reduction_;
  const Schedule body_;
  const Schedule finish_;
  const ReduceLoops loops_;
  const int element_size_;
  const int64_t outputs_;
  int64_t chunks_ = 1;
  std::vector<std::byte> chunk_values_;  // [chunks, outputs]
  std::vector<int64_t> chunk_indices_;
};

}  // namespace

void run_reduce(const Program& body, const Reduction& reduction, const Bindings& bindings) {
  ReduceLaunch(body, reduction, bindings).run();
}

}  // namespace ext::host
