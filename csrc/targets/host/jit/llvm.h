// LLVM, from the llvmlite package, which needs no Python.
#pragma once

#include <string>

namespace ext::host {

// Whether it loads, which the first call tries. It takes a tenth of a second.
bool has_llvm();
// Its version and file, or why it is missing.
std::string describe_llvm();

// Returns the address of the module's function `name`, which is never freed. `features` must be the
// same in every call. One thread at a time.
void* compile_module(const std::string& module, const std::string& name, const char* features);

}  // namespace ext::host
