#include "targets/support/shared_library.h"

#include <dlfcn.h>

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

}  // namespace ext
