// How much memory the process may use: the machine's, or less if a control group limits it.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "targets/target.h"

namespace ext::host {

// A container's limit makes no allocation fail; the process is killed when it touches the pages.
class SystemMemory {
 public:
  SystemMemory();

  // Memory that only caches files counts as free.
  MemoryInfo info() const;
  // False if a limit leaves no room for so many more bytes. It looks only every few MiB.
  bool admits(size_t bytes);

 private:
  struct Group {
    std::string folder;
    size_t limit;
    bool is_version_2;

    size_t room() const;
  };

  void add_groups(const std::string& mount, std::string path, bool is_version_2);

  const size_t physical_;
  std::vector<Group> groups_;  // those with a limit below the machine's
  std::atomic<size_t> unseen_ = 0;
};

// For tests: the folder that stands for / when the target starts.
std::string& system_root();

}  // namespace ext::host
