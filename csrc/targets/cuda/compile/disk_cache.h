// Compiled kernels on disk, shared between processes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ext::cuda {

// An entry is named by the hash of its key, and holds a checksum of key and contents, then the
// contents. One that is damaged or cannot be written only costs a compilation. Beyond
// TORCH_EXT_CACHE_SIZE, the entries that have gone unused for longest are deleted.
//
// Processes need no lock between them, but the threads of one do.
class DiskCache {
 public:
  DiskCache();

  std::optional<std::string> read(const std::string& key) const;
  void write(const std::string& key, const std::string& contents);

 private:
  std::string path_of(const std::string& key) const;
  void trim();

  std::string folder_;  // empty if there is nowhere to cache
  int64_t limit_;
  int64_t bytes_until_trim_ = 0;
};

// TORCH_EXT_CACHE_DIR, or torch_ext in the user's cache folder.
std::string cache_folder();
// TORCH_EXT_CACHE_SIZE, in bytes.
int64_t cache_limit();

}  // namespace ext::cuda
