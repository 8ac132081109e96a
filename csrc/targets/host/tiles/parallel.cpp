#include "targets/host/tiles/parallel.h"

#include <ATen/Parallel.h>

#include <atomic>
#include <exception>
#include <vector>

#include "targets/support/denormals.h"

#ifndef _OPENMP
#error "Without -fopenmp, at::parallel_for is silently serial."
#endif

namespace ext::host {
namespace {

// Every thread treats denormals as this one does, or the result would depend on their number.
void on_threads(int64_t items, int64_t grain, c10::function_ref<void(int64_t, int64_t)> work) {
  const bool flushes = flushes_denormals();
  at::parallel_for(0, items, grain, [&](int64_t begin, int64_t end) {
    const DenormalMode mode(flushes);
    work(begin, end);
  });
}

}  // namespace

int thread_count() { return at::in_parallel_region() ? 1 : at::get_num_threads(); }

void parallel_for(int64_t items, int64_t cost_per_item,
                  c10::function_ref<void(int64_t, int64_t)> work) {
  if (items * cost_per_item <= kCostWorthAThread) {
    work(0, items);
    return;
  }
  on_threads(items, ceil_div(kCostWorthAThread, cost_per_item), work);
}

void share_out(int64_t items, int64_t cost_per_item, int64_t most_workers,
               c10::function_ref<void(int64_t, NextRange)> work) {
  const int64_t fewest = ceil_div(kCostWorthAThread, cost_per_item);
  const int64_t workers =
      items <= fewest ? 1
                      : std::min<int64_t>({ceil_div(items, fewest), most_workers, thread_count()});
  if (workers == 1) {
    bool is_left = true;
    work(0, [&](int64_t& begin, int64_t& end) {
      begin = 0;
      end = items;
      return std::exchange(is_left, false);
    });
    return;
  }
  constexpr int64_t kRangesInAPart = 16;
  const int64_t step = std::max(ceil_div(fewest, 2), items / (workers * kRangesInAPart));
  const auto start_of = [&](int64_t part) { return items * part / workers; };
  // Padded to a cache line, and not aligned to one, which would take malloc's slow path.
  struct Progress {
    std::atomic<int64_t> taken = 0;
    std::exception_ptr refusal;  // of its worker
    std::byte padding[48];
  };
  std::vector<Progress> parts(workers);
  on_threads(workers, 1, [&](int64_t worker, int64_t) {
    int64_t finished = 0;
    bool has_begun = false;
    const auto next = [&](int64_t& begin, int64_t& end) {
      for (has_begun = true; finished < workers; ++finished) {
        const int64_t part = (worker + finished) % workers;
        begin = start_of(part) + parts[part].taken.fetch_add(step, std::memory_order_relaxed);
        end = std::min(begin + step, start_of(part + 1));
        if (begin < end) {
          return true;
        }
      }
      return false;
    };
    try {
      work(worker, next);
    } catch (...) {
      if (has_begun) {
        throw;
      }
      parts[worker].refusal = std::current_exception();
    }
  });
  // Any worker that begins leaves no item undone.
  if (parts[0].taken == 0) {
    std::rethrow_exception(parts[0].refusal);
  }
}

}  // namespace ext::host
