#include "targets/host/system_memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>

namespace ext::host {
namespace {

// The number that starts a file, or that follows `name` at the start of a line. Otherwise 0.
size_t number_in(const std::string& path, std::string_view name = {}) {
  std::ifstream file(path);
  for (std::string word; !name.empty() && file >> word && word != name;) {
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  size_t number = 0;
  file >> number;
  return number;
}

}  // namespace

SystemMemory::SystemMemory() : physical_(sysconf(_SC_PAGESIZE) * sysconf(_SC_PHYS_PAGES)) {
  std::ifstream file(system_root() + "/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, path)) {
    if (controllers.empty() || controllers == "memory") {
      add_groups(system_root() + "/sys/fs/cgroup/" + controllers, path, controllers.empty());
    }
  }
}

// A group's ancestors limit it too. In a container the mount itself may be the group.
void SystemMemory::add_groups(const std::string& mount, std::string path, bool is_version_2) {
  for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
    path.resize(end);
    const std::string folder = mount + path;
    const size_t limit =
        number_in(folder + (is_version_2 ? "/memory.max" : "/memory.limit_in_bytes"));
    if (limit > 0 && limit < physical_) {
      groups_.push_back({folder, limit, is_version_2});
    }
  }
}

size_t SystemMemory::Group::room() const {
  const std::string statistics = folder + "/memory.stat";
  const std::string prefix = is_version_2 ? "" : "total_";
  const size_t cached = number_in(statistics, prefix + "active_file") +
                        number_in(statistics, prefix + "inactive_file");
  const size_t used =
      number_in(folder + (is_version_2 ? "/memory.current" : "/memory.usage_in_bytes"));
  return limit - std::min(limit, used - std::min(used, cached));
}

MemoryInfo SystemMemory::info() const {
  MemoryInfo info{number_in("/proc/meminfo", "MemAvailable:") * 1024, physical_};
  for (const Group& group : groups_) {
    info = {std::min(info.free, group.room()), std::min(info.total, group.limit)};
  }
  return info;
}

bool SystemMemory::admits(size_t bytes) {
  constexpr size_t kBytesBetweenLooks = size_t{16} << 20;
  // For what is allocated unseen, and for the rest of the process.
  constexpr size_t kSpare = 4 * kBytesBetweenLooks;
  if (groups_.empty() || unseen_.fetch_add(bytes) + bytes < kBytesBetweenLooks) {
    return true;
  }
  const bool fits = std::ranges::all_of(
      groups_, [&](const Group& group) { return group.room() >= bytes + kSpare; });
  unseen_ = fits ? 0 : kBytesBetweenLooks;
  return fits;
}

std::string& system_root() {
  static auto* const root = new std::string;
  return *root;
}

}  // namespace ext::host
