#include "targets/cuda/libraries/toolkit.h"

#include <filesystem>
#include <vector>

#include "targets/support/settings.h"

namespace ext::cuda {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> candidate_files(const std::string& name, const char* setting) {
  if (std::string chosen = read_setting(setting); !chosen.empty()) {
    return {std::move(chosen)};
  }
  std::vector<std::string> files = files_in_site_packages("nvidia/cu13/lib/" + name);
  for (const auto& [variable, folder] :
       {std::pair("CONDA_PREFIX", "lib"), {"CUDA_HOME", "lib64"}, {"CUDA_PATH", "lib64"}}) {
    if (const std::string root = read_setting(variable); !root.empty()) {
      files.push_back(fs::path(root) / folder / name);
    }
  }
  files.push_back(name);
  return files;
}

}  // namespace

SharedLibrary open_toolkit_library(const std::string& file, const char* setting, const char* title,
                                   const char* package, const char* extra) {
  std::string attempts;
  for (const std::string& path : candidate_files(file, setting)) {
    SharedLibrary library(path);
    if (library.is_loaded()) {
      return library;
    }
    attempts += "\n  " + library.error();
  }
  const int major = std::stoi(file.substr(file.rfind('.') + 1));
  TORCH_CHECK(false, title, " was not found. Install it with `pip install \"", package, ">=", major,
              ",<", major + 1, "\"` (torch_ext's [", extra,
              "] extra), or set CUDA_HOME to a CUDA 13 toolkit. Tried:", attempts, "\n");
}

}  // namespace ext::cuda
