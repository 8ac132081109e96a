#include "targets/cuda/compile/nvrtc.h"

#include <c10/util/Exception.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/StringUtil.h>
#include <c10/util/hash.h>

#include <algorithm>
#include <filesystem>

#include "targets/cuda/compile/embedded_headers.h"
#include "targets/cuda/libraries/declarations.h"
#include "targets/cuda/libraries/toolkit.h"

namespace ext::cuda {
namespace {

namespace fs = std::filesystem;

using Handle = void*;

struct Nvrtc {
#define EXT_MEMBER(name, ...) int (*name)(__VA_ARGS__);
  EXT_NVRTC_FUNCTIONS(EXT_MEMBER)
#undef EXT_MEMBER
  std::string file;
  std::string version;
};

void check(int result, const char* call) {
  TORCH_CHECK(result == 0, call, " failed with NVRTC error ", result);
}

#define EXT_NVRTC_CALL(functions, name, ...) check((functions).name(__VA_ARGS__), #name)

Nvrtc load_nvrtc() {
  const SharedLibrary library =
      open_toolkit_library("libnvrtc.so.13", "TORCH_EXT_NVRTC",
                           "NVRTC, NVIDIA's run-time compiler,", "nvidia-cuda-nvrtc");
  Nvrtc functions{};
#define EXT_LOAD(name, ...) library.bind(functions.name, #name, "NVRTC 13");
  EXT_NVRTC_FUNCTIONS(EXT_LOAD)
#undef EXT_LOAD
  int major = 0;
  int minor = 0;
  EXT_NVRTC_CALL(functions, nvrtcVersion, &major, &minor);
  functions.version = c10::str(major, ".", minor);
  functions.file = file_containing(reinterpret_cast<const void*>(functions.nvrtcVersion));
  // NVRTC opens this by its bare name, which the loader cannot find in a wheel unless it is loaded.
  const SharedLibrary builtins(
      fs::path(functions.file).replace_filename("libnvrtc-builtins.so." + functions.version));
  return functions;
}

const Nvrtc& nvrtc() {
  static const auto* const functions = new Nvrtc(load_nvrtc());
  return *functions;
}

std::vector<std::string> options_for(const std::string& architecture) {
  // Without --fmad=false, one operator's product and the next one's sum would round only once.
  // Without -default-device, 13.0 takes generic lambdas for host functions.
  // Without --no-cache, NVRTC would start the driver. -minimal spares it declarations we do not
  // use.
  return {"--gpu-architecture=" + architecture,
          "--std=c++20",
          "--fmad=false",
          "-default-device",
          "--no-cache",
          "-minimal",
          "-Xptxas=-v"};
}

std::string read_output(Handle program, int (*get_size)(Handle, size_t*),
                        int (*get)(Handle, char*)) {
  size_t size = 0;
  check(get_size(program, &size), "Sizing NVRTC's output");
  std::string bytes(size, '\0');
  if (size > 0) {
    check(get(program, bytes.data()), "Reading NVRTC's output");
  }
  return bytes;
}

}  // namespace

std::string architecture_for(int capability) {
  int count = 0;
  EXT_NVRTC_CALL(nvrtc(), nvrtcGetNumSupportedArchs, &count);
  std::vector<int> known(count);
  EXT_NVRTC_CALL(nvrtc(), nvrtcGetSupportedArchs, known.data());
  const auto newer = std::ranges::upper_bound(known, capability);
  TORCH_CHECK(newer != known.begin(), "the GPU is too old: its compute capability is ",
              capability / 10.0, ", and CUDA 13 needs ", known.front() / 10.0,
              " or newer. Hide it with CUDA_VISIBLE_DEVICES if there are others.");
  return c10::str(newer[-1] == capability ? "sm_" : "compute_", newer[-1]);
}

Compiled compile(const std::string& source, const std::string& architecture) {
  const Nvrtc& functions = nvrtc();
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const EmbeddedHeader& header : embedded_headers()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  Handle program = nullptr;
  EXT_NVRTC_CALL(functions, nvrtcCreateProgram, &program, source.c_str(), "kernel.cu", names.size(),
                 texts.data(), names.data());
  const auto destroy = c10::make_scope_exit([&] { functions.nvrtcDestroyProgram(&program); });

  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> option_texts(options.size());
  std::ranges::transform(options, option_texts.begin(), &std::string::c_str);
  // Or each compilation raises and restores the process's limit, which races with the next one.
  option_texts.push_back("--modify-stack-limit=false");
  const int result =
      functions.nvrtcCompileProgram(program, option_texts.size(), option_texts.data());

  Compiled compiled;
  // Text comes with its terminator counted in.
  compiled.log =
      read_output(program, functions.nvrtcGetProgramLogSize, functions.nvrtcGetProgramLog).c_str();
  TORCH_CHECK(result == 0, "NVRTC ", functions.version, " could not compile a kernel (error ",
              result, "). Please report this.\nOptions: ", c10::Join(" ", options), "\nLog:\n",
              compiled.log, "\nSource:\n", source);
  compiled.ptx = read_output(program, functions.nvrtcGetPTXSize, functions.nvrtcGetPTX).c_str();
  compiled.cubin = read_output(program, functions.nvrtcGetCUBINSize, functions.nvrtcGetCUBIN);
  return compiled;
}

std::string compiler_fingerprint(const std::string& architecture) {
  std::string headers;
  for (const EmbeddedHeader& header : embedded_headers()) {
    headers += header.text;
  }
  return c10::str("NVRTC ", nvrtc().version, " ", c10::Join(" ", options_for(architecture)),
                  " headers ", c10::sha1(headers).str());
}

std::string describe_nvrtc() { return c10::str(nvrtc().version, " (", nvrtc().file, ")"); }

}  // namespace ext::cuda
