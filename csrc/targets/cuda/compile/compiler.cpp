#include "targets/cuda/compile/compiler.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "targets/cuda/compile/nvrtc.h"

namespace ext::cuda {
namespace {

constexpr size_t kMaxThreads = 16;
// NVRTC recurses deeply, and a thread's default stack can be as small as 2 MiB.
constexpr size_t kStackBytes = size_t{64} << 20;

std::atomic<int64_t> compilation_count = 0;

size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : kMaxThreads;
}

// Runs `work` on up to `count` new threads, or on this one if the system grants none.
void run_on_threads(size_t count, std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  std::array<pthread_t, kMaxThreads> threads{};
  size_t started = 0;
  while (started < std::min({count, usable_cores(), kMaxThreads}) &&
         pthread_create(&threads[started], &attributes, start, &work) == 0) {
    ++started;
  }
  pthread_attr_destroy(&attributes);
  if (started == 0) {
    work();
  }
  while (started > 0) {
    pthread_join(threads[--started], nullptr);
  }
}

struct Compilation {
  const std::string* source;
  std::string image;
  std::exception_ptr error;

  void run(const std::string& architecture) {
    try {
      Compiled compiled = compile(*source, architecture);
      image = std::move(compiled.cubin.empty() ? compiled.ptx : compiled.cubin);
      ++compilation_count;
    } catch (...) {
      error = std::current_exception();
    }
  }
};

}  // namespace

Compiler& Compiler::of(const std::string& architecture) {
  // Only the choice of the target comes here, under its lock.
  static auto* const compilers = new std::map<std::string, Compiler>;
  return compilers->try_emplace(architecture, architecture).first->second;
}

int64_t Compiler::compilations() { return compilation_count; }

Compiler::Compiler(std::string architecture)
    : architecture_(std::move(architecture)),
      fingerprint_(compiler_fingerprint(architecture_) + "\n") {}

bool Compiler::expect(const std::string& source) {
  const std::scoped_lock lock(mutex_);
  return is_missing(source);
}

// The disk is left to the calling thread, whose warnings reach Python.
bool Compiler::is_missing(const std::string& source) {
  if (images_.contains(source)) {
    return false;
  }
  if (!expected_.contains(source)) {
    if (auto cached = disk_cache_.read(fingerprint_ + source)) {
      images_.emplace(source, *std::move(cached));
      return false;
    }
    expected_.insert(source);
  }
  return true;
}

const std::string& Compiler::image_of(const std::string& source) {
  const std::scoped_lock lock(mutex_);
  if (!is_missing(source)) {
    return images_.at(source);
  }
  const std::unordered_set<std::string> sources = std::exchange(expected_, {});
  std::vector<Compilation> pending;
  pending.reserve(sources.size());
  for (const std::string& each : sources) {
    pending.push_back({&each});
  }
  // The longest first, so that the threads end together.
  std::ranges::sort(pending, std::greater(),
                    [](const Compilation& compilation) { return compilation.source->size(); });
  std::atomic<size_t> next = 0;
  run_on_threads(pending.size(), [&] {
    for (size_t index = next++; index < pending.size(); index = next++) {
      pending[index].run(architecture_);
    }
  });

  std::exception_ptr error;
  for (Compilation& compilation : pending) {
    if (compilation.error) {
      error = *compilation.source == source ? compilation.error : error;
    } else {
      disk_cache_.write(fingerprint_ + *compilation.source, compilation.image);
      images_.emplace(*compilation.source, std::move(compilation.image));
    }
  }
  if (error) {
    std::rethrow_exception(error);
  }
  return images_.at(source);
}

}  // namespace ext::cuda
