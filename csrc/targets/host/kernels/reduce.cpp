// A reduction is cut into pieces by its three sizes alone, never by the number of threads. A piece
// reduces one chunk of the length for some outputs; the chunks are then combined pairwise.
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/kernels/parts.h"
#include "targets/host/tiles/interpreter.h"
#include "targets/host/tiles/parallel.h"

namespace ext::host {
namespace {

// At most this many values are added one after the other, which keeps long sums accurate.
constexpr int kFanIn = 16;
constexpr int kPieceSize = kFanIn * kTile;

// The arithmetic of one fold.
struct Combiner : Fold, ReduceLoops {
  int element_size;

  Partials partials(TileOfPartials& tile, int64_t first = 0) const {
    return advance({tile.values, tile.indices}, first);
  }

  Partials advance(Partials from, int64_t count) const {
    return {from.values + count * element_size, indexed ? from.indices + count : nullptr};
  }

  void copy(Partials to, Partials from, int count) const {
    std::memcpy(to.values, from.values, count * element_size);
    if (indexed) {
      std::copy_n(from.indices, count, to.indices);
    }
  }

  void start(Partials into, const std::byte* values, int64_t index, int count) const {
    std::memcpy(into.values, values, count * element_size);
    if (indexed) {
      std::fill_n(into.indices, count, index);
    }
  }

  // Leaves the combination of a stack's rows in its first. Indices arrive as those of the first
  // row.
  void unstack(Partials stack, int rows, int width) const {
    for (int row = 1; indexed && row < rows; ++row) {
      std::for_each_n(stack.indices + row * width, width, [row](int64_t& index) { index += row; });
    }
    for (; rows > 1; rows -= rows / 2) {
      merge(stack, advance(stack, (rows - rows / 2) * width), rows / 2 * width);
    }
  }
};

// What the threads of a launch share.
class Plan {
 public:
  Plan(const Kernel& kernel, const Reduction& reduction, const Bindings& bindings,
       std::optional<int64_t> lead)
      : slabs(reduction.slabs),
        row_length(row_length_of(kernel.body, kernel.numel)),
        body(kernel.body, bindings,
             {tile(), values_of(reduction), 1, lead, slabs.inner == 1 ? slabs.length : 0,
              reduction.folds}),
        finish(reduction.finish, bindings,
               {kTile, {}, 0, lead ? std::optional<int64_t>(0) : std::nullopt}) {
    for (const Fold& fold : reduction.folds) {
      const DType dtype = kernel.body.code[fold.value].dtype;
      combiners.push_back({fold, tile_kernels().reduce(fold.reducer, dtype), size_of(dtype)});
    }
  }

  bool has_short_slabs() const {
    return slabs.length * slabs.inner <= kTile &&
           (slabs.inner == 1 || (slabs.length <= kFanIn && slabs.inner < kFanIn));
  }
  // A tile that stays within the program's rows reads them in place.
  int slabs_in_a_tile() const {
    const int size = slabs.length * slabs.inner;
    return size >= kShortRow && row_length == size ? 1 : kTile / size;
  }
  int tile() const {
    return has_short_slabs() ? slabs_in_a_tile() * slabs.length * slabs.inner : kTile;
  }
  bool folds_in_one_loop() const { return body->folds() && body->is_one_loop(); }
  int slabs_at_a_time() const {
    return !has_short_slabs()    ? 1
           : folds_in_one_loop() ? std::min<int>(kTile, kPieceSize / slabs.length)
                                 : slabs_in_a_tile();
  }

  const Slabs slabs;
  const int64_t row_length;
  const BoundSchedule body;
  const BoundSchedule finish;
  c10::SmallVector<Combiner, Folding::kMaxFolds> combiners;

 private:
  static c10::SmallVector<ValueId, Folding::kMaxFolds> values_of(const Reduction& reduction) {
    c10::SmallVector<ValueId, Folding::kMaxFolds> values;
    for (const Fold& fold : reduction.folds) {
      values.push_back(fold.value);
    }
    return values;
  }
};

// The partial results of a split length, as [chunks, outputs] for each fold.
class Chunks {
 public:
  Chunks(const Plan& plan, int64_t count, int64_t outputs)
      : plan_(plan), count_(count), outputs_(outputs) {
    for (size_t fold = 0; fold < plan.combiners.size(); ++fold) {
      const int64_t size = count * outputs;
      values_[fold].resize(size * plan.combiners[fold].element_size);
      indices_[fold].resize(plan.combiners[fold].indexed ? size : 0);
    }
  }

  Partials at(size_t fold, int64_t chunk, int64_t output) {
    return plan_.combiners[fold].advance({values_[fold].data(), indices_[fold].data()},
                                         chunk * outputs_ + output);
  }

  // Returns the totals of some outputs.
  Partials combine(size_t fold, int64_t first, int count) {
    for (int64_t gap = 1; gap < count_; gap *= 2) {
      for (int64_t chunk = 0; chunk + gap < count_; chunk += 2 * gap) {
        plan_.combiners[fold].merge(at(fold, chunk, first), at(fold, chunk + gap, first), count);
      }
    }
    return at(fold, 0, first);
  }

 private:
  const Plan& plan_;
  int64_t count_;
  int64_t outputs_;
  std::array<std::vector<std::byte>, Folding::kMaxFolds> values_;
  std::array<std::vector<int64_t>, Folding::kMaxFolds> indices_;
};

// One thread's state. It reduces into `results_`, from where they are finished or saved.
class Worker {
 public:
  explicit Worker(const Plan& plan)
      : plan_(plan), slabs_(plan.slabs), body_(plan.body), finish_(plan.finish) {}

  void rewind_locals(int64_t rows) {
    body_.rewind_locals(rows);
    finish_.rewind_locals(rows);
  }

  // Reduces and finishes slabs that fit a tile, or rows that fit a piece.
  void complete(int64_t first, int64_t end) {
    const auto [outer, length, inner] = slabs_;
    const int per_tile = plan_.slabs_at_a_time();
    const int per_batch = kTile / inner / per_tile * per_tile;
    for (; first < end; first += per_batch) {
      const int batch = std::min<int64_t>(per_batch, end - first);
      for (int done = 0; done < batch; done += per_tile) {
        plan_.has_short_slabs()
            ? reduce_slabs(first + done, std::min(per_tile, batch - done), done * inner)
            : reduce_row(first + done, 0, done);
      }
      finish(first * inner, batch * inner);
    }
  }

  // The reduced dimension is innermost: each tile of a chunk folds to one value.
  void reduce_row(int64_t row, int64_t chunk, int place) {
    const int64_t begin = chunk * kPieceSize;
    const int64_t end = std::min(slabs_.length, begin + kPieceSize);
    const int tiles = ceil_div(end - begin, kTile);
    const int step = plan_.folds_in_one_loop() ? kPieceSize : kTile;
    for (int64_t at = begin; at < end; at += step) {
      const int count = std::min<int64_t>(step, end - at);
      fold_into(pending_, (at - begin) / kTile, {row * slabs_.length + at, count},
                [&](const Combiner& combiner, Partials out, const std::byte* values,
                    const Prefetcher& ahead) { combiner.fold_tile(out, values, count, ahead); });
    }
    for_each_fold([&](const Combiner& combiner, size_t fold) {
      const Partials result = combiner.partials(results_[fold], place);
      combiner.fold(result, pending_[fold].values, 1, tiles, 1, {{}, nullptr});
      if (combiner.indexed) {
        const int64_t tile = result.indices[0];
        result.indices[0] = begin + tile * kTile + pending_[fold].indices[tile];
      }
    });
  }

  // The reduced dimension is not innermost: whole tiles combine element by element. A tile holds
  // a stack of several rows where they are short.
  void reduce_columns(int64_t slab, int64_t begin, int64_t end, int64_t left, int width,
                      int stack) {
    const auto [outer, length, inner] = slabs_;
    const auto rows_at = [&](int64_t row) -> int { return std::min<int64_t>(stack, end - row); };
    for (int64_t first = begin; first < end; first += kFanIn * stack) {
      auto& subtotals = first == begin ? results_ : pending_;
      for (int64_t row = first; row < std::min<int64_t>(end, first + kFanIn * stack);
           row += stack) {
        const int count = rows_at(row) * width;
        evaluate((slab * length + row) * inner + left, count, stack * inner,
                 [&](const Combiner& combiner, size_t fold, const std::byte* values,
                     const Prefetcher& ahead) {
                   const Partials subtotal = combiner.partials(subtotals[fold]);
                   row == first ? combiner.start(subtotal, values, row, count)
                                : combiner.absorb(subtotal, values, row, count, ahead);
                 });
      }
      if (first != begin) {
        for_each_fold([&](const Combiner& combiner, size_t fold) {
          combiner.merge(combiner.partials(results_[fold]), combiner.partials(pending_[fold]),
                         rows_at(first) * width);
        });
      }
    }
    for_each_fold([&](const Combiner& combiner, size_t fold) {
      combiner.unstack(combiner.partials(results_[fold]), rows_at(begin), width);
    });
  }

  void finish(int64_t first_output, int count) {
    std::array<Partials, Folding::kMaxFolds> totals{};
    for_each_fold([&](const Combiner& combiner, size_t fold) {
      totals[fold] = combiner.partials(results_[fold]);
    });
    finish_.run({first_output, count}, first_output + count, totals.data());
  }

  void save(Chunks& chunks, int64_t chunk, int64_t first_output, int count) {
    for_each_fold([&](const Combiner& combiner, size_t fold) {
      combiner.copy(chunks.at(fold, chunk, first_output), combiner.partials(results_[fold]), count);
    });
  }

  void collect(Chunks& chunks, int64_t first_output, int count) {
    for_each_fold([&](const Combiner& combiner, size_t fold) {
      combiner.copy(combiner.partials(results_[fold]), chunks.combine(fold, first_output, count),
                    count);
    });
  }

 private:
  using Tiles = std::array<TileOfPartials, Folding::kMaxFolds>;

  void reduce_slabs(int64_t first, int count, int place) {
    const int size = slabs_.length * slabs_.inner;
    fold_into(results_, place, {first * size, count * size},
              [&](const Combiner& combiner, Partials out, const std::byte* values,
                  const Prefetcher& ahead) {
                combiner.fold(out, values, count, slabs_.length, slabs_.inner, ahead);
              });
  }

  // `fold_values` is called unless generated code has done it.
  template <class FoldValues>
  void fold_into(Tiles& tiles, int place, Range range, FoldValues fold_values) {
    if (plan_.body->folds()) {
      std::array<Partials, Folding::kMaxFolds> totals{};
      for_each_fold([&](const Combiner& combiner, size_t fold) {
        totals[fold] = combiner.partials(tiles[fold], place);
      });
      body_.run(range, range.begin + range.count, totals.data());
      return;
    }
    evaluate(range.begin, range.count, range.count,
             [&](const Combiner& combiner, size_t fold, const std::byte* values,
                 const Prefetcher& ahead) {
               fold_values(combiner, combiner.partials(tiles[fold], place), values, ahead);
             });
  }

  template <class Visit>
  void for_each_fold(Visit visit) const {
    for (size_t fold = 0; fold < plan_.combiners.size(); ++fold) {
      visit(plan_.combiners[fold], fold);
    }
  }

  template <class Visit>
  void evaluate(int64_t begin, int count, int64_t distance_to_next, Visit visit) {
    body_.run({begin, count}, begin + distance_to_next);
    for_each_fold([&](const Combiner& combiner, size_t fold) {
      visit(combiner, fold, body_.elements_of(combiner.value, count),
            fold == 0 ? body_.callers_share() : Prefetcher({}, nullptr));
    });
  }

  const Plan& plan_;
  const Slabs slabs_;
  Interpreter body_;
  Interpreter finish_;
  Tiles results_;
  Tiles pending_;
};

// Not the stack, which may be small, or unable to grow once the address space is used up.
std::optional<Worker>& place_of_worker() {
  thread_local const auto place = std::make_unique<std::optional<Worker>>();
  return *place;
}

template <class Visit>
void with_workers(const Plan& plan, int64_t items, int64_t item_size, Visit visit) {
  share_out(items, item_size * (plan.body->cost() + 1), INT_MAX, [&](int64_t, NextRange next) {
    std::optional<Worker>& worker = place_of_worker();
    const auto release = c10::make_scope_exit([&] { worker.reset(); });
    worker.emplace(plan);
    for (int64_t begin = 0, end = 0; next(begin, end);) {
      visit(*worker, begin, end);
    }
  });
}

void finish_chunks(const Plan& plan, Chunks& chunks, int64_t count) {
  const int64_t outputs = plan.slabs.outer * plan.slabs.inner;
  with_workers(plan, ceil_div(outputs, kTile), count * kTile,
               [&](Worker& worker, int64_t begin, int64_t end) {
                 for (int64_t first = begin * kTile; first < std::min(outputs, end * kTile);
                      first += kTile) {
                   const int width = std::min<int64_t>(kTile, outputs - first);
                   worker.collect(chunks, first, width);
                   worker.finish(first, width);
                 }
               });
}

void reduce_long_rows(const Plan& plan) {
  const int64_t count = ceil_div(plan.slabs.length, kPieceSize);
  Chunks chunks(plan, count, plan.slabs.outer);
  with_workers(plan, plan.slabs.outer * count, kPieceSize,
               [&](Worker& worker, int64_t begin, int64_t end) {
                 for (int64_t piece = begin; piece < end; ++piece) {
                   worker.reduce_row(piece / count, piece % count, 0);
                   worker.save(chunks, piece % count, piece / count, 1);
                 }
               });
  finish_chunks(plan, chunks, count);
}

void reduce_columns(const Plan& plan) {
  const int64_t length = plan.slabs.length;
  const int64_t inner = plan.slabs.inner;
  const int64_t outputs = plan.slabs.outer * inner;
  const int64_t strips = ceil_div(inner, kTile);
  const int stack = std::clamp<int64_t>(kTile / inner, 1, length);
  const int64_t chunk_length = stack * kFanIn * (outputs < kTile ? 4 : kFanIn);
  const int64_t count = ceil_div(length, chunk_length);
  std::optional<Chunks> chunks;
  if (count > 1) {
    chunks.emplace(plan, count, outputs);
  }
  const int64_t piece_size = std::min(length, chunk_length) * std::min<int64_t>(inner, kTile);
  with_workers(plan, plan.slabs.outer * count * strips, piece_size,
               [&](Worker& worker, int64_t begin, int64_t end) {
                 for (int64_t piece = begin; piece < end; ++piece) {
                   const int64_t left = piece % strips * kTile;
                   const int64_t chunk = piece / strips % count;
                   const int64_t slab = piece / strips / count;
                   const int width = std::min<int64_t>(kTile, inner - left);
                   worker.reduce_columns(slab, chunk * chunk_length,
                                         std::min(length, (chunk + 1) * chunk_length), left, width,
                                         stack);
                   chunks ? worker.save(*chunks, chunk, slab * inner + left, width)
                          : worker.finish(slab * inner + left, width);
                 }
               });
  if (chunks) {
    finish_chunks(plan, *chunks, count);
  }
}

class ReduceParts final : public PartRunner {
 public:
  ReduceParts(const BoundKernel& bound, const Reduction& reduction, int64_t lead)
      : plan_(*bound.kernel, reduction, bound.bindings, lead), worker_(plan_) {}

  void run(int64_t begin, int64_t end, int64_t rewound) override {
    const int64_t length = plan_.slabs.length;
    worker_.rewind_locals(rewound);
    if (length <= kPieceSize) {
      worker_.complete(begin / length, end / length);
      return;
    }
    const int64_t count = ceil_div(length, kPieceSize);
    Chunks chunks(plan_, count, 1);
    for (int64_t row = begin / length; row < end / length; ++row) {
      for (int64_t chunk = 0; chunk < count; ++chunk) {
        worker_.reduce_row(row, chunk, 0);
        worker_.save(chunks, chunk, 0, 1);
      }
      worker_.collect(chunks, 0, 1);
      worker_.finish(row, 1);
    }
  }

 private:
  const Plan plan_;
  Worker worker_;
};

}  // namespace

std::unique_ptr<PartRunner> reduce_in_parts(const BoundKernel& bound, const Reduction& reduction,
                                            int64_t lead) {
  return std::make_unique<ReduceParts>(bound, reduction, lead);
}

void run(const BoundKernel& bound, const Reduction& reduction) {
  const Plan plan(*bound.kernel, reduction, bound.bindings, /*lead=*/std::nullopt);
  if (plan.has_short_slabs() ||
      (reduction.slabs.inner == 1 && reduction.slabs.length <= kPieceSize)) {
    // Whole tiles, so that each begins like the last.
    const int64_t per_item = plan.slabs_at_a_time();
    with_workers(plan, ceil_div(reduction.slabs.outer, per_item),
                 per_item * reduction.slabs.length * reduction.slabs.inner,
                 [&](Worker& worker, int64_t begin, int64_t end) {
                   worker.complete(begin * per_item,
                                   std::min(reduction.slabs.outer, end * per_item));
                 });
  } else if (reduction.slabs.inner == 1) {
    reduce_long_rows(plan);
  } else {
    reduce_columns(plan);
  }
}

}  // namespace ext::host
