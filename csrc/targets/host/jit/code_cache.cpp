#include "targets/host/jit/code_cache.h"

#include <c10/util/Exception.h>
#include <sys/mman.h>

#include <atomic>
#include <future>
#include <unordered_map>

#include "targets/host/jit/ir_loop.h"
#include "targets/host/jit/llvm.h"
#include "targets/host/simd/tile_kernels.h"
#include "targets/ir/key.h"
#include "targets/support/forks.h"
#include "targets/support/settings.h"

namespace ext::host {
namespace {

constexpr std::array<std::string_view, 3> kModes{"hot", "always", "never"};

struct InstructionSet {
  std::string_view name;
  int register_bytes;
  const char* features;
};

// The features that the precompiled loops use, since LLVM can misname a virtual processor.
constexpr InstructionSet kInstructionSets[] = {
    {"avx512", 64, "+avx512f,+avx512bw,+avx512dq,+avx512vl,+fma,+f16c"},
    {"avx2", 32, "+avx2,+fma,+f16c"},
    {"neon", 16, "+neon"},
};

const InstructionSet* instruction_set() {
  static const InstructionSet* const chosen = [] {
    const auto* found = std::ranges::find(
        kInstructionSets, std::string_view(tile_kernels().instruction_set), &InstructionSet::name);
    return found == std::end(kInstructionSets) ? nullptr : found;
  }();
  return chosen;
}

std::atomic<int>& chosen_mode() {
  static std::atomic<int> mode = read_choice("TORCH_EXT_JIT", kModes);
  return mode;
}

// Code is never freed, so no thread can be left running what is gone. A loop takes some 12 KiB.
std::atomic<int64_t> most_loops = 4096;
std::atomic<int64_t> loops = 0;
ForkSafeMutex code_mutex(LockRank::Leaf);

// LLVM ends the process when it gets no memory, or none that can be executed.
bool has_memory_to_compile() {
  constexpr size_t kAmple = size_t{512} << 20;
  void* memory = mmap(nullptr, kAmple, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    return false;
  }
  const bool can_execute = mprotect(memory, 1, PROT_READ | PROT_EXEC) == 0;
  munmap(memory, kAmple);
  return can_execute;
}

LoopCode compile(const LoopSpec& spec) {
  if (!has_llvm()) {
    return nullptr;
  }
  const std::string name = "loop" + std::to_string(loops++);
  return reinterpret_cast<LoopCode>(
      compile_module(write_loop(spec, name, register_bytes()), name, instruction_set()->features));
}

}  // namespace

JitMode jit_mode() {
  const auto mode = static_cast<JitMode>(chosen_mode().load());
  return instruction_set() != nullptr ? mode : JitMode::Never;
}

std::string set_jit_mode(const std::string& name) {
  return std::string(kModes.at(chosen_mode().exchange(parse_choice("The mode", name, kModes))));
}

int register_bytes() { return instruction_set()->register_bytes; }

LoopCode code_of(const LoopSpec& spec) {
  const auto& [code, ports, width, has_one_turn] = spec;
  Key key;
  key.add_bytes(code.data(), code.size());
  key.add_bytes(ports.data(), ports.size());
  key.add_words(width, has_one_turn);

  const std::scoped_lock lock(code_mutex);
  static auto& known = *new std::unordered_map<Key, LoopCode, Key::Hash>;
  if (const auto found = known.find(key); found != known.end()) {
    return found->second;
  }
  if (loops >= most_loops || !has_memory_to_compile()) {
    return nullptr;
  }
  std::future<LoopCode> compiled;
  try {
    // The caller's stack may be too small for LLVM.
    compiled = std::async(std::launch::async, compile, std::cref(spec));
  } catch (const std::system_error&) {
    return nullptr;
  }
  const LoopCode made = compiled.get();
  if (made != nullptr) {
    known.emplace(std::move(key), made);
  }
  return made;
}

int64_t compiled_loops() { return loops; }

int64_t set_most_loops(int64_t count) { return most_loops.exchange(count); }

}  // namespace ext::host
