#include "targets/cuda/kernels/row_homes.h"

#include <c10/util/Exception.h>

#include <algorithm>

namespace ext::cuda {
namespace {

// A kept array is misaligned as it is in global memory.
constexpr int64_t kPieceBytes = 16;

bool repeats_elements(const Access& access) {
  return std::ranges::count(access.layout.dims(), 0, &Dim::stride) > 0;
}

RowHome range_of(const Access& access, const Bindings& bindings, int64_t rows) {
  Layout distinct;
  for (const Dim dim : access.layout.dims()) {
    if (dim.stride != 0) {
      distinct.push(dim);
    }
  }
  const Dim outermost = rows == 1 ? Dim{1, 1} : access.layout.dims().back();
  RowHome range{reinterpret_cast<char*>(bindings.address(access))};
  if (access.span == 0 && distinct.is_contiguous() && outermost.size % rows == 0) {
    const int64_t bytes = distinct.numel() * size_of(access.dtype);
    range.row_bytes = outermost.stride != 0 ? bytes / rows : 0;
    range.common_bytes = outermost.stride != 0 ? 0 : bytes;
  }
  return range;
}

bool is_same_range(const RowHome& a, const RowHome& b) {
  return a.memory == b.memory && a.row_bytes == b.row_bytes && a.common_bytes == b.common_bytes;
}

}  // namespace

RowHomes::RowHomes(const Job& sequence, int64_t rows_at_a_time, bool repeats, int64_t room) {
  for (const BoundKernel& step : sequence.steps) {
    note_uses(step, step.kernel->body, sequence.rows);
    if (const Folding* folding = step.kernel->folding()) {
      note_uses(step, folding->finish, sequence.rows);
    }
  }

  auto arrays = arrays_worth_keeping();
  for (Uses& uses : arrays) {
    RowHome home = uses[0]->range;
    const int64_t bytes =
        round_up(rows_at_a_time * home.row_bytes + home.common_bytes, kPieceBytes) + kPieceBytes;
    Uses* donor = std::find_if(arrays.begin(), &uses, [&](const Uses& earlier) {
      return !earlier.empty() && earlier[0]->home != RowHome::kMost && can_inherit(uses, earlier);
    });
    if (donor != &uses) {
      home.kept_at = homes_[(*donor)[0]->home].kept_at;
      donor->clear();
    } else if (home.common_bytes == 0 ? shared_bytes_ + bytes <= room
                                      // The L1 cache does nearly as well, and crowds out no block.
                                      : repeats && shared_bytes_ + bytes <= room / 2) {
      home.kept_at = std::exchange(shared_bytes_, shared_bytes_ + bytes);
    } else {
      continue;
    }
    if (!uses[0]->is_local()) {
      home.is_fetched = std::ranges::any_of(
          uses, [&](const Use* use) { return use->step == uses[0]->step && !use->is_store; });
      home.is_written_back = std::ranges::any_of(uses, &Use::is_store);
    }
    add(home, uses);
  }

  for (Use& use : uses_) {
    if (use.is_local() && use.home == RowHome::kMost) {
      add({.row_bytes = use.step->bindings.row_bytes(*use.access)}, {&use});
    }
  }
}

int RowHomes::home_of(const Access& access) const {
  const Use* use = std::ranges::find(uses_, &access, &Use::access);
  return use == uses_.end() ? RowHome::kMost : use->home;
}

void RowHomes::note_uses(const BoundKernel& step, const Program& program, int64_t rows) {
  for (const Instruction& instruction : program.code) {
    if (moves_memory(instruction.op)) {
      const Access& access = program.accesses[instruction.slot];
      uses_.push_back({&access, &step, instruction.op == Op::Store, &program != &step.kernel->body,
                       range_of(access, step.bindings, rows)});
    }
  }
}

// The smallest first, and those that all rows share last.
c10::SmallVector<RowHomes::Uses, 8> RowHomes::arrays_worth_keeping() {
  c10::SmallVector<Uses, 8> arrays;
  for (const Use& first : uses_) {
    Uses alike;
    bool has_others = false;
    bool is_written = false;
    for (Use& use : uses_) {
      if (use.buffer() == first.buffer()) {
        is_written |= use.is_store;
        if (is_same_range(use.range, first.range)) {
          alike.push_back(&use);
        } else {
          has_others = true;
        }
      }
    }
    if (alike[0] == &first && first.range.row_bytes + first.range.common_bytes > 0 &&
        !(is_written && has_others) && (alike.size() > 1 || repeats_elements(*first.access))) {
      arrays.push_back(std::move(alike));
    }
  }
  std::ranges::stable_sort(arrays, {}, [](const Uses& uses) {
    return std::pair(uses[0]->range.common_bytes, uses[0]->range.row_bytes);
  });
  return arrays;
}

// Whether one is first written by the step that last reads the other, element for element.
bool RowHomes::can_inherit(const Uses& heir, const Uses& donor) {
  const Use& store = *heir[0];
  const Use& load = *donor.back();
  const auto is_alone = [&](const Uses& uses) {
    return std::ranges::count(uses, store.step, &Use::step) == 1;
  };
  return store.is_store && !store.is_in_finish && !load.is_store && !load.is_in_finish &&
         load.step == store.step && is_alone(heir) && is_alone(donor) &&
         (load.is_local() || std::ranges::none_of(donor, &Use::is_store)) &&
         load.access->layout.is_contiguous() && store.access->layout.is_contiguous() &&
         load.range.row_bytes == store.range.row_bytes &&
         (reinterpret_cast<uintptr_t>(load.range.memory) ^
          reinterpret_cast<uintptr_t>(store.range.memory)) %
                 kPieceBytes ==
             0;
}

void RowHomes::add(const RowHome& home, const Uses& uses) {
  TORCH_INTERNAL_ASSERT(homes_.size() < RowHome::kMost);
  for (Use* use : uses) {
    use->home = homes_.size();
  }
  homes_.push_back(home);
}

}  // namespace ext::cuda
