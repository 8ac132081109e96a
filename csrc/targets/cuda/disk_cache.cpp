#include "targets/cuda/disk_cache.h"

#include <c10/util/Exception.h>
#include <c10/util/hash.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "targets/settings.h"

namespace ext::cuda {
namespace {

namespace fs = std::filesystem;

constexpr size_t kChecksumLength = 40;

std::string hash_of(const std::string& text) { return c10::sha1(text).str(); }

}  // namespace

fs::path cache_folder() {
  const fs::path home = read_setting("HOME");
  if (const std::string chosen = read_setting("TORCH_EXT_CACHE_DIR"); !chosen.empty()) {
    return chosen.starts_with("~/") ? home / chosen.substr(2) : fs::absolute(chosen);
  }
  if (const fs::path caches = read_setting("XDG_CACHE_HOME"); caches.is_absolute()) {
    return caches / "torch_ext";
  }
  return home.empty() ? home : home / ".cache/torch_ext";
}

DiskCache::DiskCache() : folder_(cache_folder()) {}

std::optional<std::string> DiskCache::read(const std::string& key) const {
  if (folder_.empty()) {
    return std::nullopt;
  }
  std::ostringstream file;
  file << std::ifstream(folder_ / hash_of(key), std::ios::binary).rdbuf();
  const std::string entry = std::move(file).str();
  std::string contents = entry.substr(std::min(kChecksumLength, entry.size()));
  return entry.starts_with(hash_of(key + contents)) ? std::optional(std::move(contents))
                                                    : std::nullopt;
}

void DiskCache::write(const std::string& key, const std::string& contents) const {
  if (folder_.empty()) {
    return;
  }
  std::error_code error;
  if (fs::create_directories(folder_, error)) {
    fs::permissions(folder_, fs::perms::owner_all, error);
  }
  // Renaming is atomic, so no reader sees half an entry.
  const fs::path path = folder_ / hash_of(key);
  std::string draft = path.string() + ".XXXXXX";
  const int descriptor = mkstemp(draft.data());
  const std::string entry = hash_of(key + contents) + contents;
  if (descriptor < 0 || ::write(descriptor, entry.data(), entry.size()) != std::ssize(entry) ||
      rename(draft.c_str(), path.c_str()) != 0) {
    TORCH_WARN_ONCE(
        "torch_ext cannot write to its kernel cache ", folder_, " (", std::strerror(errno),
        "), so the next process will compile again. Set TORCH_EXT_CACHE_DIR to another folder.");
    fs::remove(draft, error);
  }
  if (descriptor >= 0) {
    close(descriptor);
  }
}

}  // namespace ext::cuda
