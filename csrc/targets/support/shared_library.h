// A library that is loaded at run time and never unloaded.
#pragma once

#include <c10/util/Exception.h>

#include <string>
#include <vector>

namespace ext {

class SharedLibrary {
 public:
  // `path` may be a bare file name, for the system's loader to find.
  explicit SharedLibrary(const std::string& path);

  const std::string& path() const { return path_; }
  bool is_loaded() const { return handle_ != nullptr; }
  // Why it is not loaded, in the loader's words.
  const std::string& error() const { return error_; }

  // Null if the library lacks it.
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(find_symbol(name));
  }

  // `title` says what the library should be, for the error.
  template <class Function>
  void bind(Function*& function, const char* name, const char* title) const {
    function = find<Function>(name);
    TORCH_CHECK(function != nullptr, path_, " is not ", title, ": it lacks ", name, ".");
  }

 private:
  void* find_symbol(const char* name) const;

  std::string path_;
  void* handle_;
  std::string error_;
};

// The file of the loaded library that holds this address.
std::string file_containing(const void* address);

// Where a package's file would lie beside PyTorch's package, and beside ours.
std::vector<std::string> files_in_site_packages(const std::string& path);

}  // namespace ext
