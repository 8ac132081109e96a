#include "targets/support/shared_library.h"

#include <dlfcn.h>

#include <filesystem>

namespace ext {

SharedLibrary::SharedLibrary(const std::string& path)
    : path_(path), handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) {
    error_ = dlerror();
  }
}

void* SharedLibrary::find_symbol(const char* name) const { return dlsym(handle_, name); }

std::string file_containing(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info.dli_fname : "";
}

std::vector<std::string> files_in_site_packages(const std::string& path) {
  std::vector<std::string> files;
  // These lie in torch/lib and torch_ext/lib.
  for (const void* address : {reinterpret_cast<const void*>(&c10::GetExceptionString),
                              reinterpret_cast<const void*>(&file_containing)}) {
    const std::filesystem::path library = file_containing(address);
    files.push_back((library.parent_path() / "../.." / path).lexically_normal());
  }
  return files;
}

}  // namespace ext
