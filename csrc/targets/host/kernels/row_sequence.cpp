// Passes a few rows at a time through all of a sequence's kernels, while they are in the cache.
#include <algorithm>
#include <memory_resource>

#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/kernels/parts.h"
#include "targets/host/tiles/parallel.h"

namespace ext::host {
namespace {

constexpr int64_t kElementsInABlock = 1 << 13;
constexpr int64_t kElementsWorthAThread = 1 << 12;

struct Division {
  int64_t workers;
  int64_t block;  // the rows that a worker takes at a time

  explicit Division(const Job& sequence) {
    int64_t elements = 0;
    for (const BoundKernel& step : sequence.steps) {
      elements = std::max(elements, step.kernel->numel);
    }
    workers = std::clamp<int64_t>(elements / kElementsWorthAThread, 1,
                                  std::min<int64_t>(sequence.rows, thread_count()));
    block = std::clamp<int64_t>(kElementsInABlock / (elements / sequence.rows), 1,
                                ceil_div(sequence.rows, workers));
  }
};

constexpr size_t kRunnerAlignment = 64;

std::pmr::memory_resource& runner_pool() {
  thread_local std::pmr::unsynchronized_pool_resource pool(
      {.max_blocks_per_chunk = 4, .largest_required_pool_block = 1 << 20});
  return pool;
}

}  // namespace

void* PartRunner::operator new(size_t bytes) {
  return runner_pool().allocate(bytes, kRunnerAlignment);
}

void PartRunner::operator delete(void* memory, size_t bytes) {
  runner_pool().deallocate(memory, bytes, kRunnerAlignment);
}

int64_t rows_in_flight(const Job& sequence) {
  const Division division(sequence);
  return division.workers * division.block;
}

void run_sequence(const Job& sequence) {
  const Division division(sequence);
  const auto work = [&](int64_t worker, NextRange next) {
    c10::SmallVector<std::unique_ptr<PartRunner>, 6> runners;
    for (const BoundKernel& step : sequence.steps) {
      // The first step brings a block into the cache, so the others ask for the next block.
      const int64_t lead =
          runners.empty() ? 0 : step.kernel->numel / sequence.rows * division.block;
      const auto* reduction = step.kernel->as<Reduction>();
      runners.push_back(reduction != nullptr
                            ? reduce_in_parts(step, *reduction, lead)
                            : map_in_parts(step, lead, &step == &sequence.steps.back()));
    }
    for (int64_t begin = 0, end = 0; next(begin, end);) {
      for (int64_t first = begin * division.block; first < end * division.block;
           first += division.block) {
        const int64_t last = std::min(sequence.rows, first + division.block);
        for (size_t step = 0; step < runners.size(); ++step) {
          const int64_t row_length = sequence.steps[step].kernel->numel / sequence.rows;
          runners[step]->run(first * row_length, last * row_length,
                             first - worker * division.block);
        }
      }
    }
  };
  share_out(ceil_div(sequence.rows, division.block), kCostWorthAThread, division.workers, work);
}

}  // namespace ext::host
