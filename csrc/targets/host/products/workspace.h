// Each thread's memory for the blocks of a product. It is the same from one launch to the next, and
// so stays in the cache.
#pragma once

#include "targets/ir/program.h"
#include "targets/ir/scratch_parts.h"

namespace ext::host {

// At least so many bytes. An earlier call's contents are lost.
std::byte* thread_memory(size_t bytes);

// Calls `cut` with a ScratchParts twice: to measure, and then to cut.
template <class Cut>
void cut_workspace(Cut cut) {
  ScratchParts measured;
  cut(measured);
  ScratchParts parts(thread_memory(measured.bytes()));
  cut(parts);
}

// Of one core.
int64_t l2_cache_bytes();

// Calls `visit` with a float or a double: what the dtype computes in.
template <class Visit>
auto with_sum_type(DType dtype, Visit visit) {
  return dtype == DType::Float64 ? visit(double()) : visit(float());
}

}  // namespace ext::host
