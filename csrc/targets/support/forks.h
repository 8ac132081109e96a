// What keeps a forked child from waiting for a thread that it does not have.
#pragma once

#include <mutex>

namespace ext {

// A thread that holds a lock takes, and registers, only locks of later ranks.
enum class LockRank { Start, Window, Pool, Leaf };

// Makes fork() wait for the mutex, so that the child finds it free and its data whole. The mutex
// must never be destroyed, and no holder may wait for Python's lock.
void hold_across_fork(std::mutex& mutex, LockRank rank);

// For a mutex at namespace scope.
struct ForkSafeMutex : std::mutex {
  explicit ForkSafeMutex(LockRank rank) { hold_across_fork(*this, rank); }
};

// How many forks lie between the process that loaded the library and this one.
int fork_depth();

}  // namespace ext
