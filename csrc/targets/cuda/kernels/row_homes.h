// Decides which arrays of a row sequence a block keeps in shared memory; see device/rows.cuh.
#pragma once

#include "targets/cuda/device/steps.cuh"
#include "targets/ir/kernel.h"

namespace ext::cuda {

class RowHomes {
 public:
  // `room`: the shared memory that a block may take. `repeats`: whether it takes several rows.
  RowHomes(const Job& sequence, int64_t rows_at_a_time, bool repeats, int64_t room);

  std::span<const RowHome> all() const { return homes_; }
  // RowHome::kMost for an array that stays where it is.
  int home_of(const Access& access) const;
  int64_t shared_bytes() const { return shared_bytes_; }

 private:
  struct Use {
    const Access* access;
    const BoundKernel* step;
    bool is_store;
    bool is_in_finish;
    // Without bytes, if the rows do not each touch all of a range of their own, or all the same.
    RowHome range;
    int home = RowHome::kMost;

    const std::byte* buffer() const { return step->bindings.memory[access->buffer]; }
    bool is_local() const { return step->bindings.row_bytes(*access) > 0; }
  };
  // In the order in which they run.
  using Uses = c10::SmallVector<Use*, 6>;

  void note_uses(const BoundKernel& step, const Program& program, int64_t rows);
  c10::SmallVector<Uses, 8> arrays_worth_keeping();
  static bool can_inherit(const Uses& heir, const Uses& donor);
  void add(const RowHome& home, const Uses& uses);

  c10::SmallVector<Use, 16> uses_;
  c10::SmallVector<RowHome, 8> homes_;
  int64_t shared_bytes_ = 0;
};

}  // namespace ext::cuda
