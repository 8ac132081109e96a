// From sources to the images that the driver loads: out of memory, off the disk, or by NVRTC.
#pragma once

#include <mutex>
#include <unordered_map>
#include <unordered_set>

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

  // Notes a source that will be wanted. Returns whether it has still to be compiled.
  bool expect(const std::string& source);
  // A cubin, or PTX. It stays valid. If it must be compiled, so are all that are expected, in
  // parallel; one of those that fails is left for its own call to report.
  const std::string& image_of(const std::string& source);

 private:
  // Needs mutex_.
  bool is_missing(const std::string& source);

  const std::string architecture_;
  const std::string fingerprint_;

  std::mutex mutex_;  // guards the rest, and is held while compiling
  DiskCache disk_cache_;
  std::unordered_map<std::string, std::string> images_;  // by source
  std::unordered_set<std::string> expected_;
};

}  // namespace ext::cuda
