#include "targets/support/forks.h"

#include <omp.h>
#include <pthread.h>

#include <array>
#include <vector>

namespace ext {
namespace {

struct Rank {
  std::mutex mutex;  // guards the list
  std::vector<std::mutex*> members;
};

using Ranks = std::array<Rank, static_cast<int>(LockRank::Leaf) + 1>;

Ranks& ranks() {
  static auto* const instance = new Ranks;
  return *instance;
}

int depth = 0;

void lock_all() {
  // Ends this thread's idle OpenMP workers, for which the child's first parallel loop would wait
  // forever. Both processes start new ones when they need them.
  omp_pause_resource_all(omp_pause_soft);
  for (Rank& rank : ranks()) {
    rank.mutex.lock();
    for (std::mutex* member : rank.members) {
      member->lock();
    }
  }
}

void unlock_all() {
  for (Rank& rank : ranks()) {
    for (std::mutex* member : rank.members) {
      member->unlock();
    }
    rank.mutex.unlock();
  }
}

[[maybe_unused]] const int registered = pthread_atfork(lock_all, unlock_all, [] {
  ++depth;
  unlock_all();
});

}  // namespace

void hold_across_fork(std::mutex& mutex, LockRank rank) {
  Rank& list = ranks()[static_cast<int>(rank)];
  const std::scoped_lock lock(list.mutex);
  list.members.push_back(&mutex);
}

int fork_depth() { return depth; }

}  // namespace ext
