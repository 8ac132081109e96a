#include "targets/cuda/compile/disk_cache.h"

#include <c10/util/Exception.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/error.h>
#include <c10/util/hash.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "targets/support/settings.h"

namespace ext::cuda {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHashLength = 40;
constexpr std::string_view kSuffix = ".kernel";
constexpr int64_t kDefaultBytes = 1 << 30;

std::string hash_of(const std::string& text) { return c10::sha1(text).str(); }

// An entry, or the draft of one. The folder may hold the user's other files.
bool is_ours(const std::string& name) {
  return name.find_first_not_of("0123456789abcdef") == kHashLength &&
         name.substr(kHashLength).starts_with(kSuffix);
}

// An entry is code that will run, and anyone can make a checksum.
bool is_trusted(const struct stat& status) {
  return (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) {
      return false;
    }
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

// Renaming is atomic, so no reader sees half an entry. Returns 0, or why it failed.
int replace_file(const std::string& path, const std::string& bytes) {
  std::string draft = path + ".XXXXXX";
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) {
    return errno;
  }
  const bool is_done = write_all(file, bytes) && rename(draft.c_str(), path.c_str()) == 0;
  const int cause = is_done ? 0 : errno;
  close(file);
  if (!is_done) {
    unlink(draft.c_str());
  }
  return cause;
}

}  // namespace

std::string cache_folder() {
  const std::string home = read_setting("HOME");
  if (const std::string chosen = read_setting("TORCH_EXT_CACHE_DIR"); !chosen.empty()) {
    const fs::path folder =
        fs::absolute(chosen.starts_with("~/") ? home + chosen.substr(1) : chosen);
    return folder.has_filename() ? folder : folder.parent_path();
  }
  if (const fs::path caches = read_setting("XDG_CACHE_HOME"); caches.is_absolute()) {
    return caches / "torch_ext";
  }
  return home.empty() ? home : home + "/.cache/torch_ext";
}

int64_t cache_limit() { return read_size("TORCH_EXT_CACHE_SIZE", kDefaultBytes); }

DiskCache::DiskCache() : folder_(cache_folder()), limit_(cache_limit()) {}

std::optional<std::string> DiskCache::read(const std::string& key) const {
  const std::string path = path_of(key);
  const int file =
      folder_.empty() ? -1 : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) {
    return std::nullopt;
  }
  const auto close_file = c10::make_scope_exit([&] { close(file); });
  struct stat status{};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > limit_) {
    return std::nullopt;
  }
  if (!is_trusted(status)) {
    TORCH_WARN_ONCE("torch_ext ignores the kernels in its cache ", folder_,
                    " that another user could have written, and compiles them again.");
    return std::nullopt;
  }
  std::string entry(status.st_size, '\0');
  if (::read(file, entry.data(), entry.size()) != status.st_size) {
    return std::nullopt;
  }
  std::string contents = entry.substr(std::min(kHashLength, entry.size()));
  if (!entry.starts_with(hash_of(key + contents))) {
    return std::nullopt;
  }
  futimens(file, nullptr);  // marks it as used
  return contents;
}

void DiskCache::write(const std::string& key, const std::string& contents) {
  if (folder_.empty()) {
    return;
  }
  std::error_code ignored;
  fs::create_directories(fs::path(folder_).parent_path(), ignored);
  int cause = mkdir(folder_.c_str(), S_IRWXU) == 0 || errno == EEXIST ? 0 : errno;
  const std::string entry = hash_of(key + contents) + contents;
  cause = cause != 0 ? cause : replace_file(path_of(key), entry);
  if (cause != 0) {
    TORCH_WARN_ONCE(
        "torch_ext cannot write to its kernel cache ", folder_, " (", c10::utils::str_error(cause),
        "), so the next process will compile again. Set TORCH_EXT_CACHE_DIR to another folder.");
  }
  bytes_until_trim_ -= std::ssize(entry);
  if (bytes_until_trim_ < 0) {
    trim();
  }
}

std::string DiskCache::path_of(const std::string& key) const {
  return c10::str(folder_, "/", hash_of(key), kSuffix);
}

// Listing the folder is slow, so this leaves room for what is written until the next time.
void DiskCache::trim() {
  struct File {
    std::pair<int64_t, int64_t> last_use;
    int64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    struct stat status{};
    if (is_ours(file->path().filename()) && lstat(file->path().c_str(), &status) == 0) {
      files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, status.st_size, *file});
    }
  }
  std::ranges::sort(files, std::greater(), &File::last_use);
  bytes_until_trim_ = limit_ / 8;
  int64_t room = limit_ - bytes_until_trim_;
  for (const File& file : files) {
    room -= file.bytes;
    if (room < 0) {
      unlink(file.path.c_str());
    }
  }
}

}  // namespace ext::cuda
