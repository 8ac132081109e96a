// Compiled kernels on disk, shared between processes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace ext::cuda {

// An entry is named by the hash of its key, and holds a checksum of key and contents, then the
// contents. One that is damaged or cannot be written only costs a compilation.
class DiskCache {
 public:
  DiskCache();

  std::optional<std::string> read(const std::string& key) const;
  void write(const std::string& key, const std::string& contents) const;

 private:
  std::filesystem::path folder_;  // empty if there is nowhere to cache
};

// TORCH_EXT_CACHE_DIR, or torch_ext in the user's cache folder.
std::filesystem::path cache_folder();

}  // namespace ext::cuda
