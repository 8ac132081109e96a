// From sources to the images that the driver loads: out of memory, off the disk, or by NVRTC.
#pragma once

#include <mutex>
#include <span>
#include <unordered_map>

#include "targets/cuda/compile/disk_cache.h"

namespace ext::cuda {

// Compiles a source once, however many GPUs and threads ask for it. No thread of its own outlives
// a call, so none is at work when the process ends.
class Compiler {
 public:
  // The one that all GPUs of an architecture share. Never destroyed.
  static Compiler& of(const std::string& architecture);
  // Of all compilers. Images found on disk do not count.
  static int64_t compilations();

  explicit Compiler(std::string architecture);

  // Compiles in parallel. A source that fails is left for image_of to report.
  void prepare(std::span<const std::string> sources);
  // A cubin, or PTX. It stays valid.
  const std::string& image_of(const std::string& source);

 private:
  // Needs mutex_. Returns an error, if any source had one.
  std::exception_ptr obtain(std::span<const std::string> sources);

  const std::string architecture_;
  const std::string fingerprint_;

  std::mutex mutex_;  // guards the rest, and is held while compiling
  DiskCache disk_cache_;
  std::unordered_map<std::string, std::string> images_;  // by source
};

}  // namespace ext::cuda
