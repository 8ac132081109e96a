#include "targets/host/jit/llvm.h"

#include <optional>

#include "targets/support/settings.h"
#include "targets/support/shared_library.h"

namespace ext::host {
namespace {

// Those of llvmlite 0.45 to 0.50. Its entries are private, and others may take other arguments.
constexpr unsigned kOldestLlvm = 20;
constexpr unsigned kNewestLlvm = 22;

#ifdef __aarch64__
constexpr const char* kTriple = "aarch64-unknown-linux-gnu";
constexpr const char* kProcessor = "generic";
#else
constexpr const char* kTriple = "x86_64-unknown-linux-gnu";
constexpr const char* kProcessor = "x86-64";
#endif

std::vector<std::string> candidate_files() {
  if (std::string chosen = read_setting("TORCH_EXT_LLVM"); !chosen.empty()) {
    return {std::move(chosen)};
  }
  return files_in_site_packages("llvmlite/binding/libllvmlite.so");
}

class Llvm {
 public:
  Llvm() {
    std::string attempts;
    for (const std::string& file : candidate_files()) {
      const SharedLibrary library(file);
      auto* version_of =
          library.is_loaded() ? library.find<unsigned()>("LLVMPY_GetVersionInfo") : nullptr;
      const unsigned version = version_of != nullptr ? version_of() >> 16 : 0;
      if (version >= kOldestLlvm && version <= kNewestLlvm) {
        library_ = library;
        description_ = c10::str("LLVM ", version, " from ", file);
        return;
      }
      attempts +=
          "\n  " + (library.is_loaded() ? file + ": not llvmlite 0.45 to 0.50" : library.error());
    }
    description_ =
        "no LLVM. Install it with `pip install \"llvmlite>=0.45,<0.51\"`. Tried:" + attempts;
  }

  bool is_loaded() const { return library_.has_value(); }
  const std::string& description() const { return description_; }

  void* compile(const std::string& text, const std::string& name, const char* features) {
    if (engine_ == nullptr) {
      start(features);
    }
    void* module = parse(text);
    call("LLVMPY_AddModule", engine_, module);
    const auto address = call<uint64_t>("LLVMPY_GetFunctionAddress", engine_, name.c_str());
    const char* error = nullptr;
    call<int>("LLVMPY_RemoveModule", engine_, module, &error);
    call("LLVMPY_DisposeModule", module);
    return reinterpret_cast<void*>(address);
  }

 private:
  template <class Result = void, class... Arguments>
  Result call(const char* name, Arguments... arguments) const {
    Result (*function)(Arguments...) = nullptr;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() checks
    library_.value().bind(function, name, "llvmlite");
    return function(arguments...);
  }

  void start(const char* features) {
    call("LLVMPY_InitializeNativeTarget");
    call("LLVMPY_InitializeNativeAsmPrinter");
    context_ = call<void*>("LLVMPY_ContextCreate");
    const char* error = "";
    void* target = call<void*>("LLVMPY_GetTargetFromTriple", kTriple, &error);
    TORCH_CHECK(target != nullptr, "LLVM cannot compile for this processor: ", error);
    void* machine = call<void*>("LLVMPY_CreateTargetMachine", target, kTriple, kProcessor, features,
                                /*effort=*/2, "pic", "small", /*prints=*/0, /*jit=*/1, /*abi=*/"");
    engine_ = call<void*>("LLVMPY_CreateMCJITCompiler", parse(""), machine,
                          /*keeps_sections_near=*/true, &error);
    TORCH_CHECK(engine_ != nullptr, "LLVM cannot run code here: ", error);
  }

  void* parse(const std::string& text) const {
    const char* error = "";
    void* module = call<void*>("LLVMPY_ParseAssembly", context_, text.c_str(), &error);
    TORCH_INTERNAL_ASSERT(
        module != nullptr && call<int>("LLVMPY_VerifyModule", module, &error) == 0, error, "\n",
        text);
    return module;
  }

  std::optional<SharedLibrary> library_;
  std::string description_;
  void* context_ = nullptr;
  void* engine_ = nullptr;
};

Llvm& llvm() {
  static auto* const instance = new Llvm;
  return *instance;
}

}  // namespace

bool has_llvm() { return llvm().is_loaded(); }

std::string describe_llvm() { return llvm().description(); }

void* compile_module(const std::string& module, const std::string& name, const char* features) {
  return llvm().compile(module, name, features);
}

}  // namespace ext::host
